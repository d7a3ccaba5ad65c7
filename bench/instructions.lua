-- Instructions for each call, in Redis and in the client.
local callgrind = require("bench.callgrind")
local floors = require("bench.floors")
local h = require("bench.harness")
local redis = require("shield.leaderboard.redis")
local testing = require("shield.leaderboard.testing")
local workloads = require("bench.workloads")

local unpack = table.unpack or unpack

---@return shield.leaderboard.Proxy
local function open_filled(server)
  local lb = redis({ host = server.host, port = server.port, command_timeout_ms = 60000 })
  for name, definition in pairs(workloads.boards) do
    h.must(lb:create_board(name, definition))
    h.fill(lb, name, workloads.PLAYERS, workloads.fields)
  end
  return lb
end

local function count_in_redis()
  local server, thousands = callgrind.start_redis()
  local lb, connection = open_filled(server), h.connect(server)
  local function send(name, ...) return connection[name:lower()](connection, ...) end

  local function floor(scripts, board, rows)
    local words = floors.prepare(send, scripts[board], board)
    local first = #words + 1
    local function write(next_id)
      for at = first, first + 2 * rows - 1, 2 do
        local score = math.random(1e6) * 65536 + math.random(100)
        words[at], words[at + 1] = (board == "wide" and "%016d" or "%d"):format(score), next_id()
      end
      send(unpack(words))
    end
    local written = 0
    local function in_turn()
      written = written + 1
      return workloads.ids[written * 7919 % workloads.PLAYERS + 1]
    end
    return function(count)
      for _ = 1, count / rows do
        write(in_turn)
      end
    end
  end

  print(("\n%-46s %9s %9s %7s"):format("Thousands of instructions in Redis", "ours", "floor", "target"))
  for _, case in ipairs({
    { call = "set_entry", count = 1000, floors = floors.one, rows = 1, targets = { 46, 62, 70 } },
    { call = "set_entries", count = 10000, floors = floors.many, rows = 125, targets = { 7, 24, 24 } },
    { call = "queued", count = 10000, floors = floors.many, rows = 125, targets = { 10, 27, 27 } },
  }) do
    for index, board in ipairs({ "set", "add", "wide" }) do
      floor(floors.many, board, 125)(workloads.PLAYERS)
      local least = thousands(floor(case.floors, board, case.rows), case.count)
      local ours = thousands(function(count) workloads.calls[case.call](lb, board, count) end, case.count)
      local target = case.targets[index]
      h.report(case.call .. ", " .. board, ("%9.1f %9.1f %7d"):format(ours, least, target), ours <= target)
    end
  end
  server:stop()
end

local function count_in_client()
  local server = testing.start()
  open_filled(server)

  print(("\n%-46s %9s %7s"):format("Thousands of instructions in the client", "ours", "target"))
  for _, case in ipairs({
    { call = "set_entry", count = 3000, target = 30 },
    { call = "get_rank", count = 3000, target = 22 },
    { call = "top_n", count = 200, target = 560 },
    { call = "set_entries", count = 10000, target = 8 },
    { call = "queued", count = 10000, target = 20 },
  }) do
    local code =
      'math.randomseed(1) require("bench.workloads").calls[%q](require("shield.leaderboard.redis")(%q), "set", count)'
    local ours = callgrind.in_client(case.call, code:format(case.call, server.url), case.count)
    h.report(case.call, ("%9.1f %7d"):format(ours, case.target), ours <= case.target)
  end
  server:stop()
end

count_in_redis()
count_in_client()
