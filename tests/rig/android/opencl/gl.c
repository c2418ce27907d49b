// Just enough EGL and GL for LiteRT to find the context that it wants before it uses OpenCL.

enum { EGL_TRUE = 1, EGL_SUCCESS = 0x3000 };
static int any_object;

int eglBindAPI(void) { return EGL_TRUE; }
int eglGetError(void) { return EGL_SUCCESS; }
void* eglGetCurrentContext(void) { return &any_object; }
void* eglGetCurrentDisplay(void) { return &any_object; }
const char* eglQueryString(void) { return ""; }
const char* glGetString(void) { return "mock"; }
void glTexStorage2D(void) {}
void glDrawBuffers(void) {}

void glGetIntegerv(int name, int* value) {
  (void)name;
  *value = 0;
}
