/* An instance's start, with and without an address. No instance here makes a call. */
#include <string.h>

#include "host.h"

/* As in a newer Shield, where a wired redis.driver looks like none. */
static const void *dependency(void *ctx, const char *name, const char *interface_name) {
  (void)ctx, (void)name, (void)interface_name;
  return NULL;
}

static int starts(const struct abi *abi, const struct host_api *api, const char *config, struct host_error *error) {
  struct instance *instance = NULL;
  CHECK(abi->create(&(struct create_args){api, NULL, "wired", config}, &instance, error) == 0);
  int failed = instance->start(instance, error);
  instance->shutdown(instance);
  return !failed;
}

void check_driver(const struct abi *abi) {
  static const struct host_api api = {.dependency = dependency};
  struct host_error error = {0};
  CHECK(!starts(abi, &api, "{}", &error) && strstr(error.message, "redis.driver") && strstr(error.message, "host"));
  CHECK(!starts(abi, &api, "{\"strict\": true}", &error));
  CHECK(!starts(abi, NULL, "{}", &error));
  CHECK(starts(abi, &api, "{\"host\": \"127.0.0.1\", \"port\": 1}", &error));
  CHECK(starts(abi, &api, "{\"cluster\": [\"127.0.0.1:1\"]}", &error));
}
