-- `alter_board` on a million players, while another process writes a thousand times a second.
local h = require("bench.harness")
local process = require("spec.support.process")

local PLAYERS = tonumber(os.getenv("BENCH_PLAYERS")) or 1000000
local WRITER = [[
  local socket, longest, count = require("socket"), 0, 0
  print("writing")
  repeat
    for _ = 1, 100 do
      local started = socket.gettime()
      must(lb:set_entry("b", ("p:%012d"):format(math.random(given.players) - 1), { score = math.random(1e6) }))
      longest, count = math.max(longest, socket.gettime() - started), count + 1
      socket.sleep(0.001)
    end
  until must(lb:count("stop")) == 1
  print(longest * 1000, count)]]

local lb, server = h.start()
h.fill(lb, "b", PLAYERS)

print(("\nalter_board on %d entries (targets: 60,000 a second, no write held for 100 ms)"):format(PLAYERS))
for _, case in ipairs({
  { "packed to 128 shards", "{ shards = 128 }" },
  { "128 shards to 16", "{ shards = 16 }" },
  { "16 shards to packed", "{}" },
  { "packed to wide", "{ tiebreak = 'earliest' }" },
}) do
  local writer = process.start(WRITER, { config = server.config, players = PLAYERS })
  writer:line()
  local job = h.measure_job(server, ("must(lb:alter_board('b', %s, { drop = { 'shards' } }))"):format(case[2]))
  h.must(lb:set_entry("stop", "now", { score = 0 }))
  local longest_ms, writes = writer:finish():match("(%S+)%s+(%S+)")
  h.must(lb:delete_board("stop"))
  local rate = PLAYERS / job.seconds
  local text = ("%6.0f a second, the longest of %d writes %.0f ms, %s"):format(rate, writes, longest_ms, job.summary)
  h.report(case[1], text, rate >= 60000 and tonumber(longest_ms) < 100)
end
server:stop()
