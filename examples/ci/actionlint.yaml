# Tells actionlint about the lab's own runner label; it goes in .github/.
self-hosted-runner:
  labels: [bench]
