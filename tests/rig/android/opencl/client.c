// libOpenCL.so for a rig phone. It forwards the calls that LiteRT makes to server.c.
//
// It is compiled with glibc's headers and linked to Android's libc, so it uses only functions and
// types that are the same in both.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire.h"

typedef void* Handle;
typedef uintptr_t Result;

enum {
  CL_DEVICE_IMAGE_SUPPORT = 0x1016,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_VENDOR = 0x102C,
  CL_DEVICE_IMAGE_MAX_BUFFER_SIZE = 0x1040,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_MEM_USE_HOST_PTR = 1 << 3,
  CL_MEM_COPY_HOST_PTR = 1 << 5,
  CL_MAP_WRITE_ANY = 1 << 1 | 1 << 2,
  BLOCKING = 1,
};

static _Noreturn void fail(const char* reason, const char* function) {
  dprintf(STDERR_FILENO, "the rig's OpenCL: %s: %s\n", function, reason);
  abort();
}

// make-system points every function that this file lacks here.
void not_forwarded(const char* function) { fail("it is not forwarded", function); }

static bool exchange(int server, const Call* call, Result* result) {
  bool is_connected = send_all(server, call, sizeof *call);
  const Argument* end = call->arguments + MAX_ARGUMENTS;
  for (const Argument* next = call->arguments; next < end; next++) {
    if (carries(next, SENT)) is_connected &= send_all(server, (void*)next->value, next->size);
  }
  is_connected &= receive_all(server, result, sizeof *result);
  for (const Argument* next = call->arguments; next < end; next++) {
    if (carries(next, RETURNED))
      is_connected &= receive_all(server, (void*)next->value, next->size);
  }
  return is_connected;
}

static Result forward(const char* function, Call call) {
  static const struct sockaddr_un address = {AF_UNIX, "/dev/socket/opencl"};
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static int server = -1;
  pthread_mutex_lock(&lock);
  if (server < 0) {
    server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(server, (const struct sockaddr*)&address, sizeof address) != 0) {
      fail("the server does not listen", function);
    }
  }
  strcpy(call.function, function);
  Result result = 0;
  if (!exchange(server, &call, &result)) fail("the server has ended", function);
  pthread_mutex_unlock(&lock);
  return result;
}

// clang-format off
#define WORD(value) {0, (uintptr_t)(value), 0}
#define IN(pointer, size) {SENT, (uintptr_t)(pointer), (size)}
#define IN_LIST(pointer, count) IN(pointer, (count) * sizeof *(pointer))
// Also sent, so that what the function does not write stays as it was.
#define OUT(pointer, size) {SENT | RETURNED, (uintptr_t)(pointer), (size)}
#define OUT_ONE(pointer) OUT(pointer, sizeof *(pointer))
#define CALL(function, ...) forward(function, (Call){.arguments = {__VA_ARGS__}})
#define FORWARD(...) CALL(__func__, __VA_ARGS__)

// The three parameters that end every query, and the three that end every queued command.
#define ANSWER_PARAMETERS size_t room, void *answer, size_t *size
#define ANSWER WORD(room), OUT(answer, room), OUT_ONE(size)
#define EVENT_PARAMETERS uint32_t wait_count, const Handle *wait_for, Handle *event
#define EVENTS WORD(wait_count), IN_LIST(wait_for, wait_count), OUT_ONE(event)

#define ACTION(function) Result function(Handle object) { return FORWARD(WORD(object)); }
#define COUNTED(type) ACTION(clRetain##type) ACTION(clRelease##type)
#define QUERY(function) \
  Result function(Handle object, uint32_t name, ANSWER_PARAMETERS) { \
    return FORWARD(WORD(object), WORD(name), ANSWER); \
  }
#define QUERY_FOR_DEVICE(function) \
  Result function(Handle object, Handle device, uint32_t name, ANSWER_PARAMETERS) { \
    return FORWARD(WORD(object), WORD(device), WORD(name), ANSWER); \
  }

ACTION(clFinish) ACTION(clFlush)
COUNTED(Device) COUNTED(Context) COUNTED(CommandQueue) COUNTED(MemObject) COUNTED(Program)
COUNTED(Kernel) COUNTED(Event)
QUERY(clGetPlatformInfo) QUERY(clGetContextInfo) QUERY(clGetCommandQueueInfo)
QUERY(clGetMemObjectInfo) QUERY(clGetKernelInfo) QUERY(clGetEventInfo) QUERY(clGetEventProfilingInfo)
QUERY_FOR_DEVICE(clGetProgramBuildInfo) QUERY_FOR_DEVICE(clGetKernelWorkGroupInfo)

// The length of a list of keys and values, with the zero that ends it.
static size_t length_of(const uintptr_t *properties) {
  size_t length = 0;
  while (properties != NULL && properties[length] != 0) length += 2;
  return length + 1;
}
// clang-format on

Result clGetPlatformIDs(uint32_t room, Handle* platforms, uint32_t* count) {
  return FORWARD(WORD(room), OUT(platforms, room * sizeof *platforms), OUT_ONE(count));
}

// PoCL's device is a CPU, and it must also be found by a search for GPUs.
Result clGetDeviceIDs(Handle platform, uint64_t type, uint32_t room, Handle* devices,
                      uint32_t* count) {
  const uint64_t any_type = type | UINT32_MAX;
  return FORWARD(WORD(platform), WORD(any_type), WORD(room), OUT(devices, room * sizeof *devices),
                 OUT_ONE(count));
}

Result clGetDeviceInfo(Handle device, uint32_t name, ANSWER_PARAMETERS) {
  // PoCL names the host's processor, and "Intel" or "AMD" would choose kernels for their GPUs.
  if (name == CL_DEVICE_NAME || name == CL_DEVICE_VENDOR) {
    const char* text = name == CL_DEVICE_NAME ? "PoCL on the CPU" : "PoCL";
    if (answer != NULL) snprintf(answer, room, "%s", text);
    if (size != NULL) *size = strlen(text) + 1;
    return 0;
  }
  Result result = FORWARD(WORD(device), WORD(name), ANSWER);
  // PoCL cannot make an image of a sub-buffer, so the device denies that it has images.
  if (answer != NULL &&
      (name == CL_DEVICE_IMAGE_SUPPORT || name == CL_DEVICE_IMAGE_MAX_BUFFER_SIZE)) {
    memset(answer, 0, room);
  }
  return result;
}

Result clGetSupportedImageFormats(Handle context, uint64_t flags, uint32_t type, uint32_t room,
                                  uint64_t* formats, uint32_t* count) {
  return FORWARD(WORD(context), WORD(flags), WORD(type), WORD(room),
                 OUT(formats, room * sizeof *formats), OUT_ONE(count));
}

void* clGetExtensionFunctionAddressForPlatform(void) { return NULL; }

// A callback cannot cross to another process, so none is passed on.
Result clCreateContext(const uintptr_t* properties, uint32_t count, const Handle* devices,
                       void* callback, void* callback_data, int32_t* error) {
  (void)callback, (void)callback_data;
  return FORWARD(IN_LIST(properties, length_of(properties)), WORD(count), IN_LIST(devices, count),
                 WORD(NULL), WORD(NULL), OUT_ONE(error));
}

Result clCreateCommandQueue(Handle context, Handle device, uint64_t flags, int32_t* error) {
  return FORWARD(WORD(context), WORD(device), WORD(flags), OUT_ONE(error));
}

Result clCreateCommandQueueWithProperties(Handle context, Handle device,
                                          const uintptr_t* properties, int32_t* error) {
  return FORWARD(WORD(context), WORD(device), IN_LIST(properties, length_of(properties)),
                 OUT_ONE(error));
}

Result clCreateBuffer(Handle context, uint64_t flags, size_t size, void* contents, int32_t* error) {
  // The server cannot share the caller's memory.
  if (flags & CL_MEM_USE_HOST_PTR) flags = (flags ^ CL_MEM_USE_HOST_PTR) | CL_MEM_COPY_HOST_PTR;
  return FORWARD(WORD(context), WORD(flags), WORD(size), IN(contents, size), OUT_ONE(error));
}

Result clCreateSubBuffer(Handle buffer, uint64_t flags, uint32_t type, const size_t* region,
                         int32_t* error) {
  return FORWARD(WORD(buffer), WORD(flags), WORD(type), IN_LIST(region, 2), OUT_ONE(error));
}

Result clCreateProgramWithSource(Handle context, uint32_t count, const char** sources,
                                 const size_t* lengths, int32_t* error) {
  if (count != 1) fail("it takes one source", __func__);
  Argument source = {SENT | IN_ARRAY, (uintptr_t)*sources, lengths ? *lengths : strlen(*sources)};
  return FORWARD(WORD(context), WORD(count), source, WORD(NULL), OUT_ONE(error));
}

Result clCreateProgramWithBinary(Handle context, uint32_t count, const Handle* devices,
                                 const size_t* lengths, const void** binaries, int32_t* status,
                                 int32_t* error) {
  if (count != 1) fail("it takes one binary", __func__);
  Argument binary = {SENT | IN_ARRAY, (uintptr_t)*binaries, *lengths};
  return FORWARD(WORD(context), WORD(count), IN_LIST(devices, 1), IN_LIST(lengths, 1), binary,
                 OUT_ONE(status), OUT_ONE(error));
}

Result clBuildProgram(Handle program, uint32_t count, const Handle* devices, const char* options) {
  return FORWARD(WORD(program), WORD(count), IN_LIST(devices, count),
                 IN(options, options ? strlen(options) : 0), WORD(NULL), WORD(NULL));
}

Result clGetProgramInfo(Handle program, uint32_t name, ANSWER_PARAMETERS) {
  if (name != CL_PROGRAM_BINARIES || answer == NULL) {
    return FORWARD(WORD(program), WORD(name), ANSWER);
  }
  size_t length = 0;
  clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof length, &length, NULL);
  Argument binary = {RETURNED | IN_ARRAY, *(uintptr_t*)answer, length};
  return FORWARD(WORD(program), WORD(name), WORD(sizeof(void*)), binary, OUT_ONE(size));
}

Result clCreateKernel(Handle program, const char* name, int32_t* error) {
  return FORWARD(WORD(program), IN(name, strlen(name)), OUT_ONE(error));
}

Result clSetKernelArg(Handle kernel, uint32_t index, size_t size, const void* value) {
  return FORWARD(WORD(kernel), WORD(index), WORD(size), IN(value, size));
}

Result clWaitForEvents(uint32_t count, const Handle* events) {
  return FORWARD(WORD(count), IN_LIST(events, count));
}

Result clEnqueueNDRangeKernel(Handle queue, Handle kernel, uint32_t rank, const size_t* offset,
                              const size_t* global, const size_t* local, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), WORD(kernel), WORD(rank), IN_LIST(offset, rank),
                 IN_LIST(global, rank), IN_LIST(local, rank), EVENTS);
}

// Reads and writes always block, since the server's copy of the bytes lasts for one call.
Result clEnqueueReadBuffer(Handle queue, Handle buffer, uint32_t blocks, size_t offset, size_t size,
                           void* bytes, EVENT_PARAMETERS) {
  Argument target = {RETURNED, (uintptr_t)bytes, size};
  return FORWARD(WORD(queue), WORD(buffer), WORD(blocks | BLOCKING), WORD(offset), WORD(size),
                 target, EVENTS);
}

Result clEnqueueWriteBuffer(Handle queue, Handle buffer, uint32_t blocks, size_t offset,
                            size_t size, const void* bytes, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), WORD(buffer), WORD(blocks | BLOCKING), WORD(offset), WORD(size),
                 IN(bytes, size), EVENTS);
}

Result clEnqueueCopyBuffer(Handle queue, Handle source, Handle target, size_t source_offset,
                           size_t target_offset, size_t size, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), WORD(source), WORD(target), WORD(source_offset), WORD(target_offset),
                 WORD(size), EVENTS);
}

Result clEnqueueFillBuffer(Handle queue, Handle buffer, const void* pattern, size_t pattern_size,
                           size_t offset, size_t size, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), WORD(buffer), IN(pattern, pattern_size), WORD(pattern_size),
                 WORD(offset), WORD(size), EVENTS);
}

Result clEnqueueMarker(Handle queue, Handle* event) { return FORWARD(WORD(queue), OUT_ONE(event)); }

Result clEnqueueMarkerWithWaitList(Handle queue, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), EVENTS);
}

Result clEnqueueBarrierWithWaitList(Handle queue, EVENT_PARAMETERS) {
  return FORWARD(WORD(queue), EVENTS);
}

// A mapped buffer is a copy, which is written back when it is unmapped.
typedef struct {
  size_t offset;
  size_t size;
  bool is_writable;
  _Alignas(64) char bytes[];
} Mapping;

void* clEnqueueMapBuffer(Handle queue, Handle buffer, uint32_t blocks, uint64_t flags,
                         size_t offset, size_t size, EVENT_PARAMETERS, int32_t* error) {
  Mapping* mapping = NULL;
  if (posix_memalign((void**)&mapping, _Alignof(Mapping), sizeof(Mapping) + size) != 0) {
    fail("there is no memory", __func__);
  }
  *mapping = (Mapping){offset, size, (flags & CL_MAP_WRITE_ANY) != 0};
  Result result = clEnqueueReadBuffer(queue, buffer, blocks, offset, size, mapping->bytes,
                                      wait_count, wait_for, event);
  if (error != NULL) *error = (int32_t)result;
  return mapping->bytes;
}

Result clEnqueueUnmapMemObject(Handle queue, Handle buffer, char* bytes, EVENT_PARAMETERS) {
  Mapping* mapping = (Mapping*)(bytes - offsetof(Mapping, bytes));
  Result result = mapping->is_writable
                      ? clEnqueueWriteBuffer(queue, buffer, BLOCKING, mapping->offset,
                                             mapping->size, bytes, wait_count, wait_for, event)
                      : clEnqueueMarkerWithWaitList(queue, wait_count, wait_for, event);
  free(mapping);
  return result;
}
