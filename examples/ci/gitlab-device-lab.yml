# A device lab on GitLab CI: a job for each device, then merge, gate, comment and publish.
# Include it in .gitlab-ci.yml of the repository that holds your bench.toml. See docs/ci-lab.md.
# LAB_TOKEN is a masked variable: a project access token with the scopes api and write_repository.
stages: [measure, merge, publish]

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"

measure:
  stage: measure
  parallel:
    matrix:
      - DEVICE: [galaxy-s26, pixel-8a]
        SHARD: ["1/1"]
  # Tag each runner with the devices that it has.
  tags: [bench, $DEVICE]
  script:
    - bench run --device "$DEVICE" --shard "$SHARD" --records shard
  artifacts:
    when: always
    paths: [shard/measurements]

merge:
  stage: merge
  tags: [bench]
  # Also after a finding or a lab fault: what was measured is kept.
  when: always
  # One job at a time may add to the history.
  resource_group: bench-records
  script:
    - git fetch origin bench-records && git checkout --force --detach FETCH_HEAD
    - mkdir merged && mv shard/measurements merged/
    - bench import --refresh --records merged && bench validate merged
    - bench export --format markdown --records merged >comment.md && bench export --format junit --records merged >bench.xml
    - |
      gate=0
      if [ -d records ]; then bench compare records merged --html comparison.html >gate.txt; fi || gate=$?
      if [ -s gate.txt ]; then { echo; sed 's/^/    /' gate.txt; } >>comment.md; fi
    - bench import merged --records records && bench report --records records --out public
    - |
      if [ -n "$CI_MERGE_REQUEST_IID" ]; then
        curl --fail --silent --show-error --header "PRIVATE-TOKEN: $LAB_TOKEN" --data-urlencode body@comment.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes" >/dev/null
      elif [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then
        git add records
        git -c user.name=bench -c user.email=bench@invalid commit -m "Add the records of pipeline $CI_PIPELINE_ID"
        git push -o ci.skip "https://lab:$LAB_TOKEN@$CI_SERVER_FQDN/$CI_PROJECT_PATH.git" HEAD:bench-records
      fi
    - exit "$gate"
  artifacts:
    when: always
    paths: [merged, comparison.html, public]
    reports:
      junit: bench.xml

pages:
  stage: publish
  tags: [bench]
  dependencies: [merge]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  script:
    - test -f public/index.html
  artifacts:
    paths: [public]
