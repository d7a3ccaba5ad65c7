-- What an entry takes in Redis.
local h = require("bench.harness")

local ENTRIES = 1000000
local lb, server = h.start()

local version = h.raw(server, "INFO", "server"):match("redis_version:(%S+)")
print(("\nBytes in Redis %s for each of 1,000,000 entries, with 14-byte ids"):format(version))
for _, case in ipairs({
  { "best, a time tiebreak and a name", { operator = "best", tiebreak = "earliest", profiles = true } },
  { "packed, two fields", { fields = { "score", "level" } }, 115 },
  { "wide, two fields and a time tiebreak", { fields = { "score", "level" }, tiebreak = "earliest" }, 230 },
  { "wide, four fields", { fields = { "score", "level", "kills", "deaths" } }, 230 },
}) do
  server:restart()
  h.must(lb:create_board("board", case[2]))
  local before = h.used_memory(server)
  h.fill(lb, "board", ENTRIES)
  for first = 0, case[2].profiles and ENTRIES - 1 or -1, 1000 do
    local calls = {}
    for n = first, first + 999 do
      calls[#calls + 1] = { "set_profile", "board", h.id(n), { name = "玩家" .. n } }
    end
    h.must(lb:batch(calls))
  end
  -- Redis finishes growing a hash table a moment after the last write.
  h.shell("sleep 3")
  local bytes = (h.used_memory(server) - before) / ENTRIES
  h.report(case[1], ("%.0f"):format(bytes), not case[3] or bytes <= case[3])
end
server:stop()
