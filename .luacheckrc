std = "min"
max_line_length = 120
exclude_files = { "target" }
read_globals = { "shield" }

files["spec"] = { std = "max+busted" }
files["bench"] = { std = "max" }
files["lua/shield/leaderboard/resty.lua"] = { std = "ngx_lua" }
files["examples/openresty"] = { std = "ngx_lua" }
files["bench/nginx"] = { std = "ngx_lua" }
files["lua/shield/leaderboard/types.lua"] = { unused = false }

-- Scripts for Redis are joined from several files, so one file's locals are the next one's globals.
files["src/ops/scripts"] = {
  std = "lua51",
  ignore = { "211", "231" },
  globals = { "RANKS", "POSITIONS", "DATA", "LEVELS", "HIDDEN" },
  read_globals = {
    "redis", "struct", "cmsgpack", "KEYS", "ARGV",
    "call", "STATE", "RANK", "RANGE", "descending", "shares_ranks", "dense", "field_bytes", "stamp_sign",
    "settings_at", "add_exactly",
    "PACKED", "ROW_WIDTH", "find", "member", "level", "store", "unstore", "rows", "row_at", "count_equal",
    "count_better", "add_level", "remove_level",
    "standing", "place", "displace", "remove", "expire_ranking",
    "read_cell", "is_below", "split", "join", "add", "combine", "capacity", "request_ttl_ms",
  },
}
