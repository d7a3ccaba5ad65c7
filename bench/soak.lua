-- Ten minutes of queued, plain and cached calls while connections are cut. Nothing here should grow.
local h = require("bench.harness")

local lb, server = h.start()
h.must(lb:create_board("board", { operator = "add", shards = 4, cache_ms = 100 }))
local one, sent, started = { score = 1 }, 0, h.now()

print("\nminute     writes  resident KiB  threads  sockets")
for minute = 1, 10 do
  while h.now() < started + minute * 60 do
    for _ = 1, 200 do
      h.must(lb.async:set_entry("board", math.random(10000), one))
    end
    sent = sent + 200
    lb:top_n("board", 100, { cached = true })
    if math.random(300) == 1 then h.raw(server, "CLIENT", "KILL", "TYPE", "normal") end
    require("socket").sleep(1 / 60)
  end
  local _, sockets = h.shell("ls -l /proc/" .. h.pid .. "/fd"):gsub("socket:", "")
  print(("%6d %10d %13d %8d %8d"):format(minute, sent, h.status("VmRSS"), h.status("Threads"), sockets))
end
h.must(lb:flush())
for _, entry in ipairs(h.must(lb:top_n("board", 10000))) do
  sent = sent - entry.fields.score
end
assert(sent == 0, "the totals are off")
server:stop()
