-- Queued writes. The caller and the queue's threads share one core.
local h = require("bench.harness")
local process = require("spec.support.process")

local PLAYERS, WRITES = 100000, 50000
local lb, server = h.start()
h.fill(lb, "board", PLAYERS)
h.fill(lb, "bare", PLAYERS)
local zadd = h.bare(server, "ZADD bare __rand_int__ p:__rand_int__", PLAYERS, 2000)

local ids, async, fields = {}, lb.async, {}
for n = 1, WRITES do
  ids[n] = h.id(n * 7919 % PLAYERS)
end
local function own_cpu() return tonumber(process.read_file("/proc/thread-self/schedstat"):match("%d+")) / 1e9 end

local function time_writes(clock)
  return function()
    collectgarbage()
    local started = clock()
    for n = 1, WRITES do
      fields.score = math.random(1e6)
      h.must(async:set_entry("board", ids[n], fields))
    end
    h.must(lb:flush())
    -- The tickets are the caller's garbage too.
    collectgarbage()
    return (clock() - started) * 1e6 / WRITES
  end
end

h.heading("The queue, against one ZADD")
h.compare("one of 50,000 writes, end to end", time_writes(h.now), zadd, 1 / 12)
h.compare("the same, on the caller's thread", time_writes(own_cpu), zadd, 1 / 25)
h.compare(
  "a lone write, waited for",
  h.loop(PLAYERS, 1000, function(id) return h.must(async:set_entry("board", id, fields)):wait() end),
  zadd
)

print("\nnginx, two workers, 64 connections of wrk, sharing the client's core")
local nginx = require("spec.support.nginx")("bench/nginx", server.url)
for _, path in ipairs({ "write/library", "write/resty_redis", "top/library", "top/resty_redis" }) do
  local output = h.shell(("wrk -t1 -c64 -d4s --latency http://127.0.0.1:%d/%s"):format(nginx.port, path))
  assert(not output:find("Non%-2xx"), output)
  h.report(
    path,
    ("%.0f requests/s, median %s"):format(output:match("Requests/sec:%s*(%S+)"), output:match("\n%s+50%%%s+(%S+)"))
  )
end
io.write(nginx.stop())
server:stop()
