// logd FILE: a mock of Android's log daemon. It appends what programs log to FILE, in the form of
// `logcat -v threadtime`, and goes into the background as soon as it listens.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { BINARY_EVENTS_BUFFER = 2 };
static const char LEVELS[] = "??VDIWEF";

// One datagram from liblog. The text is the tag and then the message, each ending in a zero.
typedef struct __attribute__((packed)) {
  uint8_t buffer;
  uint16_t thread;
  uint32_t seconds;
  uint32_t nanoseconds;
  uint8_t level;
  char text[8192];
} Entry;

// Gives the sender's process id, or -1 if no text entry came.
static pid_t receive(int listener, Entry* entry) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
  // The last two bytes stay zero, so both strings end even in an entry that was cut short.
  struct iovec data = {.iov_base = entry, .iov_len = sizeof *entry - 2};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (recvmsg(listener, &message, 0) < 0 || entry->buffer == BINARY_EVENTS_BUFFER ||
      entry->level >= strlen(LEVELS)) {
    return -1;
  }
  struct ucred sender;
  memcpy(&sender, CMSG_DATA((struct cmsghdr*)control), sizeof sender);
  return sender.pid;
}

static void append(const char* path, Entry* entry, pid_t sender) {
  time_t seconds = entry->seconds;
  char date[32];
  strftime(date, sizeof date, "%m-%d %H:%M:%S", gmtime(&seconds));
  int log = open(path, O_WRONLY | O_APPEND | O_CREAT, 0644);
  const char* tag = entry->text;
  char* rest = entry->text + strlen(tag) + 1;
  while (rest != NULL && *rest != '\0') {
    dprintf(log, "%s.%03u %5d %5d %c %-8s: %s\n", date, entry->nanoseconds / 1000000, sender,
            entry->thread, LEVELS[entry->level], tag, strsep(&rest, "\n"));
  }
  close(log);
}

int main(int argc, char** argv) {
  const int on = 1;
  const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "/dev/socket/logdw"};
  int listener = socket(AF_UNIX, SOCK_DGRAM, 0);
  if (argc != 2 || setsockopt(listener, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(listener, (const struct sockaddr*)&address, sizeof address) != 0) {
    perror("logd");
    return 1;
  }
  if (fork() != 0) return 0;
  for (;;) {
    Entry entry = {0};
    pid_t sender = receive(listener, &entry);
    if (sender >= 0) append(argv[1], &entry, sender);
  }
}
