/* A host with the Lua that the build is not for. It prints the error that it gets.
 * Usage: other-lua module PATH
 *        other-lua plugin PATH */
#include <dlfcn.h>
#include <lauxlib.h>
#include <string.h>

#include "../plugin/host.h"

int main(int argc, char **argv) {
  CHECK(argc == 3);
  void *library = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
  CHECK(library);
  lua_State *L = luaL_newstate();
  if (!strcmp(argv[1], "module")) {
    lua_pushcfunction(L, (lua_CFunction)dlsym(library, "luaopen_shield_leaderboard_native"));
    CHECK(lua_pcall(L, 0, 1, 0) != LUA_OK);
    puts(lua_tostring(L, -1));
    return 0;
  }
  const struct abi *abi = ((const struct abi *(*)(void))dlsym(library, "shield_plugin_get_v1"))();
  struct instance *instance = NULL;
  struct host_error error = {0};
  CHECK(abi->create(&(struct create_args){NULL, NULL, "main", "{\"port\": 1}"}, &instance, &error) == 0);
  CHECK(instance->register_lua(instance, L, &error) != 0);
  puts(error.message);
  return 0;
}
