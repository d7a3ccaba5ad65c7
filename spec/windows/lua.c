/* Usage: lua.exe SCRIPT [ARGUMENT]. The Lua sources that cargo fetches have no interpreter. */
#include <lauxlib.h>
#include <lualib.h>

int main(int argc, char **argv) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int failed = luaL_loadfile(L, argv[1]);
  if (!failed) {
    lua_pushstring(L, argc > 2 ? argv[2] : NULL);
    failed = lua_pcall(L, 1, 0, 0);
  }
  if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
