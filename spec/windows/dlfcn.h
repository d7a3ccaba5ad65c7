/* What the plugin's test host uses of this header, on Windows. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#define RTLD_DEFAULT GetModuleHandleA(NULL)
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym(library, name) ((void *)GetProcAddress(library, name))
#define dlclose(library) (!FreeLibrary(library))
#define dlerror() "the plugin does not load"
