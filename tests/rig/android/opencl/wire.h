// An OpenCL call, as a process on Android's libc sends it to one on glibc.
//
// The client sends a Call and then the bytes of each SENT argument. The server answers with the
// function's result and then the bytes of each RETURNED argument. Handles cross as plain numbers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 10 };

// An argument without flags is a number or a handle. Any other is a buffer, unless it is null.
enum {
  SENT = 1,
  RETURNED = 2,
  // The function takes an array of buffers, of which this is the only one.
  IN_ARRAY = 4,
};

typedef struct {
  uintptr_t flags;
  uintptr_t value;
  size_t size;
} Argument;

typedef struct {
  char function[48];
  Argument arguments[MAX_ARGUMENTS];
} Call;

static inline bool carries(const Argument* argument, uintptr_t flags) {
  return (argument->flags & flags) != 0 && argument->value != 0;
}

static inline bool send_all(int socket, const void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = write(socket, (const char*)bytes + done, size - done);
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}

static inline bool receive_all(int socket, void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = read(socket, (char*)bytes + done, size - done);
    if (count <= 0) return false;
    done += (size_t)count;
  }
  return true;
}
