/* Usage: plugin-host PORT SCRIPT         checks the C interface, then runs the script in two Lua states
 *        plugin-host PORT CALL COUNT     prints the microseconds that set_entry or get_rank takes */
#include "host.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <string.h>
#include <unistd.h>

enum { INSTANCES = 3 };
static int context;

static const char *binding_instance_id(void *ctx, const char *binding) {
  CHECK(ctx == &context);
  if (!strcmp(binding, "leaderboard.default")) return "main";
  if (!strcmp(binding, "leaderboard.legacy")) return "legacy";
  if (!strcmp(binding, "leaderboard.realm")) return "realm";
  return strcmp(binding, "cache.default") ? NULL : "another.package";
}

static struct instance *create(const struct abi *abi, const char *id, const char *more, int port, struct host_error *error) {
  static const struct host_api api = {.binding_instance_id = binding_instance_id};
  char config[128];
  snprintf(config, sizeof config, "{\"port\": %d%s}", port, more);
  struct instance *instance = NULL;
  int failed = abi->create(&(struct create_args){&api, &context, id, config}, &instance, error);
  CHECK(failed == !instance);
  return instance;
}

static int shield_sleep(lua_State *L) { return lua_yield(L, 0); }

/* As in Shield: no debug, no utf8, a `shield` table that is already there, and scripts that run as coroutines. */
static void run_script(struct instance **instances, const char *path) {
  static const luaL_Reg libraries[] = {{"_G", luaopen_base},       {"string", luaopen_string}, {"table", luaopen_table},
                                       {"math", luaopen_math},     {"coroutine", luaopen_coroutine}, {NULL, NULL}};
  lua_State *L = luaL_newstate();
  for (const luaL_Reg *library = libraries; library->name; library++) luaL_requiref(L, library->name, library->func, 1);
  lua_newtable(L);
  lua_pushcfunction(L, shield_sleep);
  lua_setfield(L, -2, "sleep");
  lua_setglobal(L, "shield");
  lua_settop(L, 0);
  for (int i = 0; i < INSTANCES; i++) CHECK(instances[i]->register_lua(instances[i], L, NULL) == 0 && lua_gettop(L) == 0);

  lua_State *script = lua_newthread(L);
  int status = luaL_loadfile(script, path), results;
  if (status == LUA_OK) {
    while ((status = lua_resume(script, L, 0, &results)) == LUA_YIELD) usleep(200);
  }
  if (status != LUA_OK) fprintf(stderr, "%s\n", lua_tostring(script, -1));
  CHECK(status == LUA_OK);
  lua_close(L);
}

int main(int argc, char **argv) {
  CHECK(argc >= 2 && !dlsym(RTLD_DEFAULT, "lua_pcallk"));
  void *library = dlopen(PLUGIN, RTLD_NOW | RTLD_LOCAL);
  if (!library) fprintf(stderr, "%s\n", dlerror());
  CHECK(library && !dlsym(library, "lua_pcallk"));
  const struct abi *abi = ((const struct abi *(*)(void))dlsym(library, "shield_plugin_get_v1"))();
  CHECK(abi->abi_version == 1 && abi->struct_size == sizeof *abi && !strcmp(abi->package_id, "leaderboard.redis"));
  if (!strcmp(argv[1], "--version")) return puts(abi->package_version) < 0;

  CHECK(argc >= 3);
  int port = atoi(argv[1]);
  struct host_error error = {0};
  CHECK(!create(abi, "bad", ", \"db\": -1", port, &error) && strstr(error.message, "config.db"));
  CHECK(abi->create(NULL, NULL, NULL) != 0);
  struct instance *instances[INSTANCES] = {create(abi, "main", "", port, NULL), create(abi, "legacy", ", \"compat\": \"shield\"", port, NULL),
                                  create(abi, "realm", ", \"realm\": \"s1\"", port, NULL)};
  struct instance *first = instances[0];
  CHECK(first->struct_size == sizeof *first && !strcmp(first->instance_id, "main"));
  CHECK(!first->get_interface(first, "shield.cache.v1", &error) && !first->get_interface(first, NULL, NULL));
  const shield_leaderboard_v1 *lb = first->get_interface(first, SHIELD_LEADERBOARD_INTERFACE, &error);
  CHECK(lb && lb->struct_size == sizeof *lb && !strcmp(lb->interface_name, SHIELD_LEADERBOARD_INTERFACE));
  for (int i = 0; i < INSTANCES; i++) CHECK(instances[i]->start(instances[i], &error) == 0);
  CHECK(first->register_lua(first, NULL, &error) != 0 && strstr(error.message, "NULL"));

  if (argc == 4) {
    time_interface(lb, port, argv[2], atoi(argv[3]));
  } else {
    check_driver(abi);
    check_interface(lb, port);
    for (int state = 0; state < 2; state++) run_script(instances, argv[2]);
  }
  for (int i = 0; i < INSTANCES; i++) instances[i]->shutdown(instances[i]);
  CHECK(dlclose(library) == 0);
  /* The plugin's last thread has been told to end, and valgrind should see it gone. */
  if (argc == 3) usleep(300000);
  return 0;
}
