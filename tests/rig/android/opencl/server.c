// server LIBRARY SOCKET: makes the calls of client.c in an OpenCL library of this computer, in one
// process for each client. It goes into the background as soon as it listens.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire.h"

// On x86-64, a function whose arguments are all integers or pointers can be called as this type.
typedef uintptr_t (*Function)(uintptr_t, ...);

// False once the client has gone.
static bool answer(int client, void* library) {
  Call call;
  if (!receive_all(client, &call, sizeof call)) return false;
  bool is_connected = true;
  void* buffers[MAX_ARGUMENTS] = {0};
  uintptr_t words[MAX_ARGUMENTS];
  for (int i = 0; i < MAX_ARGUMENTS; i++) {
    const Argument* argument = &call.arguments[i];
    words[i] = argument->value;
    if (!carries(argument, SENT | RETURNED)) continue;
    // The extra byte ends a string.
    buffers[i] = calloc(1, argument->size + 1);
    words[i] = argument->flags & IN_ARRAY ? (uintptr_t)&buffers[i] : (uintptr_t)buffers[i];
    if (carries(argument, SENT)) is_connected &= receive_all(client, buffers[i], argument->size);
  }
  if (is_connected) {
    Function function = (Function)dlsym(library, call.function);
    uintptr_t result = function(words[0], words[1], words[2], words[3], words[4], words[5],
                                words[6], words[7], words[8], words[9]);
    is_connected = send_all(client, &result, sizeof result);
  }
  for (int i = 0; i < MAX_ARGUMENTS; i++) {
    if (is_connected && carries(&call.arguments[i], RETURNED)) {
      is_connected = send_all(client, buffers[i], call.arguments[i].size);
    }
    free(buffers[i]);
  }
  return is_connected;
}

static _Noreturn void serve(int client, const char* library_path) {
  // PoCL waits for the linker that it starts.
  signal(SIGCHLD, SIG_DFL);
  void* library = dlopen(library_path, RTLD_NOW);
  if (library == NULL) fprintf(stderr, "%s\n", dlerror());
  while (library != NULL && answer(client, library)) continue;
  _exit(0);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strncpy(address.sun_path, argv[2], sizeof address.sun_path - 1);
  int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(listener, (struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 8) != 0) {
    perror(argv[2]);
    return 1;
  }
  if (fork() != 0) return 0;
  signal(SIGCHLD, SIG_IGN);
  for (;;) {
    int client = accept(listener, NULL, NULL);
    if (client < 0) return 1;
    if (fork() == 0) serve(client, argv[1]);
    close(client);
  }
}
