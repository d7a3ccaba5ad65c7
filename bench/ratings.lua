-- Instructions in Redis for a write with `start`, `floor` and `carry`, beside one with none of them.
local callgrind = require("bench.callgrind")
local h = require("bench.harness")
local redis = require("shield.leaderboard.redis")
local workloads = require("bench.workloads")

local server, thousands = callgrind.start_redis()
local lb = redis({ host = server.host, port = server.port, command_timeout_ms = 60000 })
print(("\n%-46s %9s %9s %7s"):format("Thousands of instructions in Redis, rated", "ours", "plain", "target"))
for _, tiebreak in ipairs({ "player_id", "earliest" }) do
  local firsts, laters = {}, {}
  for at, field in ipairs({ { name = "score", start = 1000, floor = 0, carry = 0.5 }, "score" }) do
    local name, written = tiebreak .. at, 0
    h.must(lb:create_board(name, { operator = "add", period = "month", tiebreak = tiebreak, fields = { field } }))
    h.fill(lb, { name = name, period = "previous" }, 1500, function() return { score = math.random(500) } end)
    local function write(count)
      for _ = 1, count do
        written = written + 1
        h.must(lb:set_entry(name, workloads.ids[written % 1500 + 1], { score = written % 2 == 0 and 16 or -15 }))
      end
    end
    firsts[at], laters[at] = thousands(write, 1000), thousands(write, 1000)
  end
  for _, case in ipairs({ { "a write", laters, 1.15 }, { "a period's first", firsts, 1.3 } }) do
    local ours, plain, most = case[2][1], case[2][2], case[3] * laters[2]
    h.report(case[1] .. ", tiebreak " .. tiebreak, ("%9.1f %9.1f %7.1f"):format(ours, plain, most), ours <= most)
  end
end
server:stop()
