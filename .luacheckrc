std = "min"
max_line_length = 120
exclude_files = { "target", "core/composed" }
read_globals = { "shield" }

files["spec"] = { std = "max+busted" }
files["bench"] = { std = "max" }
files["lua/shield/leaderboard/resty.lua"] = { std = "ngx_lua" }
files["examples/openresty"] = { std = "ngx_lua" }
files["bench/nginx"] = { std = "ngx_lua" }
files["lua/shield/leaderboard/types.lua"] = { unused = false, self = false, globals = { "shield" } }

files["core/redis-5.lua"] = { std = "lua51", read_globals = { "redis" } }
files["src"] = { std = "lua51", read_globals = { "redis", "struct", "cmsgpack" } }
