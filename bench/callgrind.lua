-- Counts instructions with valgrind. Unlike a timing, its count hardly varies.
local h = require("bench.harness")
local process = require("spec.support.process")
local testing = require("shield.leaderboard.testing")

local CALLGRIND = "valgrind -q --tool=callgrind --callgrind-out-file="
local callgrind = {}

---@return table server
---@return fun(run: fun(count: integer), count: integer): number thousands of instructions in Redis for each of `count`
function callgrind.start_redis()
  local wrapper = process.write_file(('#!/bin/sh\nexec %s/dev/null redis-server "$@"\n'):format(CALLGRIND))
  h.shell("chmod +x " .. wrapper)
  local server = testing.start({ server = wrapper, settings = { "hz 1" } })
  os.remove(wrapper)

  local function total()
    local output, sum = h.shell("callgrind_control -e " .. server.pid), 0
    for digits in output:gmatch("Th%s*%d+%s+([%d,]+)") do
      sum = sum + digits:gsub(",", "")
    end
    return assert(sum > 0 and sum, output)
  end

  return server,
    function(run, count)
      run(count / 2)
      local before = total()
      run(count)
      return (total() - before) / count / 1000
    end
end

---Thousands of instructions in a client for each of `count`.
---@param name string of the profile, which BENCH_PROFILES keeps
---@param code string a program that does its work `count` times
---@param count integer
---@return number
function callgrind.in_client(name, code, count)
  local function total(times)
    local script, folder = process.write_file(("local count = %d\n%s"):format(times, code)), os.getenv("BENCH_PROFILES")
    local path = folder and ("%s/%s.out"):format(folder, name) or os.tmpname()
    local output, status = h.shell(("%s%s %s %s"):format(CALLGRIND, path, process.lua, script))
    assert(status == 0, output)
    local instructions = tonumber(process.read_file(path):match("\ntotals: (%d+)"))
    os.remove(script)
    if not folder then os.remove(path) end
    return instructions
  end
  -- The difference leaves out what it takes to start and to connect.
  local once = total(count)
  return (total(2 * count) - once) / count / 1000
end

return callgrind
