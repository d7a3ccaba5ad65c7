rockspec_format = "3.0"
package = "shield-leaderboard"
version = "scm-1"

-- `luarocks make` builds the checkout that it runs in. To install from a repository, put its URL here.
source = { url = "git+file://." }

description = {
  summary = "Leaderboards on Redis for Lua game servers",
  detailed = [[
    Exact ranks over several fields, periods with payouts, shards on Redis Cluster, and calls that do not block.
    A native module: building it needs Rust and a C compiler.
  ]],
  license = "MIT",
}

supported_platforms = { "unix" }
dependencies = { "lua >= 5.1, < 5.6" }

build = {
  type = "make",
  build_target = "rock",
  install_target = "install-rock",
  build_variables = { LUA = "$(LUA)", CFLAGS = "$(CFLAGS)" },
  install_variables = { LUADIR = "$(LUADIR)", LIBDIR = "$(LIBDIR)", BINDIR = "$(BINDIR)" },
  copy_directories = { "docs", "examples" },
}
