-- Work that grows with the board, and what an entry takes in Redis.
local h = require("bench.harness")
local process = require("spec.support.process")

local lb, server = h.start()

-- In a process of its own, so that the peak memory is this job's.
local function job(name, entries, code, target)
  local seconds, peak_kib = process
    .run(
      ([[
    local started = require("socket").gettime()
    %s
    print(require("socket").gettime() - started, io.open("/proc/self/status"):read("*a"):match("VmHWM:%%s+(%%d+)"))
  ]]):format(code),
      { config = server.config, entries = entries }
    )
    :match("(%S+)%s+(%S+)")
  local rate, peak = entries / seconds, peak_kib / 1024
  h.report(
    ("%s, %d entries"):format(name, entries),
    ("%7.0f a second, %.0f MiB"):format(rate, peak),
    not target or rate >= target and peak < 64
  )
end

-- The longest that Redis spent in one command while `action` ran.
local function longest_command(name, action)
  h.raw(server, "CONFIG", "SET", "slowlog-log-slower-than", 0)
  h.raw(server, "SLOWLOG", "RESET")
  h.must(action())
  local longest = 0
  for _, logged in ipairs(h.raw(server, "SLOWLOG", "GET", 128)) do
    longest = math.max(longest, logged[3])
  end
  h.raw(server, "CONFIG", "SET", "slowlog-log-slower-than", -1)
  h.report(name, ("longest command %.2f ms"):format(longest / 1000))
end

print("\nBulk work (targets: 100,000 a second, an export 400,000, under 64 MiB)")
for _, entries in ipairs({ 100000, 1000000 }) do
  h.fill(lb, "source", entries)
  h.must(lb:close_board("source"))
  job("settle", entries, "assert(must(lb:settle('source', function() end)) == 1)", 100000)
  job(
    "merge_boards",
    entries,
    "assert(must(lb:merge_boards('source', 'target', { operator = 'add' })) == given.entries)",
    100000
  )
  job(
    "merge_boards onto the same ids",
    entries,
    "must(lb:merge_boards('source', 'target', { operator = 'add', merge_id = 2 }))",
    100000
  )
  local path = os.tmpname()
  job("export_board", entries, ("must(lb:export_board('source', %q))"):format(path), 400000)
  job("import_board", entries, ("must(lb:import_board(%q, { name = 'copy' }))"):format(path), 100000)
  os.remove(path)
  h.must(lb:delete_board("copy"))
  longest_command("delete_board", function() return lb:delete_board("source") end)
  longest_command("clear_board", function() return lb:clear_board("target") end)
  h.must(lb:delete_board("target"))
end

server:stop()
