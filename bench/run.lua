-- `make bench`, or some of it: `make bench BENCH="calls queue"`. `soak` runs only when named.
io.stdout:setvbuf("line")
math.randomseed(1)
for _, part in
  ipairs(#arg > 0 and arg or {
    "screen",
    "instructions",
    "calls",
    "queue",
    "shards",
    "bulk",
    "memory",
    "alter",
    "arena",
    "groups",
    "events",
    "ratings",
    "support",
    "realms",
    "server_merges",
  })
do
  require("bench." .. part)
end
