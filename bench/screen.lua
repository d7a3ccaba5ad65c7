-- The board that most games show: `best`, the earliest wins a tie, and every row has a name.
local callgrind = require("bench.callgrind")
local h = require("bench.harness")
local redis = require("shield.leaderboard.redis")
local testing = require("shield.leaderboard.testing")
local workloads = require("bench.workloads")

local CALLS = {
  { name = "top_n(100)", call = "top_n", count = 200, target = 430 },
  { name = "around(11)", call = "around", count = 500, target = 180 },
  { name = "a write that wins", call = "win", count = 1000, target = 98 },
  { name = "get_rank", call = "get_rank", count = 1000, target = 49 },
}

---Makes the call on redis-rank.
---@return number microseconds for each
local function peer(server, call, count)
  local output = h.shell(
    ("NODE_PATH=target/tools/peer/node_modules node bench/peer/screen.js %d %s %d"):format(server.port, call, count)
  )
  return assert(tonumber(output), output)
end

local function count_instructions()
  local server, thousands = callgrind.start_redis()
  local lb, plain_server =
    redis({ host = server.host, port = server.port, command_timeout_ms = 60000 }), testing.start()
  workloads.fill_screen(lb)
  workloads.fill_screen(redis(plain_server.config))
  peer(server, "fill", workloads.SCREEN_PLAYERS)
  print(
    ("\n%-46s %9s %7s %10s %9s"):format(
      "Thousands of instructions, with names",
      "in Redis",
      "target",
      "redis-rank",
      "client"
    )
  )
  for _, case in ipairs(CALLS) do
    local in_redis = thousands(function(count) workloads.screen[case.call](lb, count) end, case.count)
    local code =
      'math.randomseed(1) require("bench.workloads").screen[%q](require("shield.leaderboard.redis")(%q), count)'
    local in_client = callgrind.in_client("screen-" .. case.call, code:format(case.call, plain_server.url), case.count)
    local of_peer = thousands(function(count) peer(server, case.call, count) end, case.count)
    h.report(
      case.name,
      ("%9.1f %7d %10.1f %9.1f"):format(in_redis, case.target, of_peer, in_client),
      in_redis <= case.target
    )
  end
  server:stop()
  plain_server:stop()
end

local function time_calls()
  local lb, server = h.start()
  workloads.fill_screen(lb)
  peer(server, "fill", workloads.SCREEN_PLAYERS)
  h.heading("With names / redis-rank on Node.js")
  for _, case in ipairs(CALLS) do
    local count = 4 * case.count
    local function ours()
      local started = h.now()
      workloads.screen[case.call](lb, count)
      return (h.now() - started) * 1e6 / count
    end
    h.compare(case.name, ours, function() return peer(server, case.call, 2 * count) end)
  end
  server:stop()
end

local function count_round_trips()
  local server = testing.start()
  local lb = redis(server.config)
  local function report(name, target, work)
    local before = h.must(lb:stats()).round_trips
    work()
    local taken = h.must(lb:stats()).round_trips - before
    h.report(name, ("%9d %7d"):format(taken, target), taken <= target)
  end
  print(("\n%-46s %9s %7s"):format("Round trips", "ours", "target"))

  h.must(lb:create_board("guilds", { operator = "add", profiles = true }))
  local calls = {}
  for n = 1, 100 do
    h.must(lb:set_entry({ name = "guilds", scope = "old" }, h.id(n), { score = n }))
    calls[n] = { "set_profile", "guilds", h.id(n), { name = "玩家" .. n } }
  end
  for n = 1, 100 do
    calls[100 + n] = { "move_entry", { name = "guilds", scope = "old" }, h.id(n), "new" }
  end
  report("a batch of 100 set_profile and 100 move_entry", 6, function()
    for _, outcome in ipairs(h.must(lb:batch(calls))) do
      h.must(outcome[1], outcome[2])
    end
  end)

  for name, teams in pairs({ teams = true, scopes = false }) do
    h.must(lb:create_board(name, { operator = "add", period = "week", teams = teams or nil }))
    for guild = 1, 2000 do
      local rows = {}
      for member = 1, 30 do
        rows[member] = { player_id = h.id(30 * guild + member), fields = { score = math.random(1000) } }
      end
      h.must(lb:set_entries({ name = name, period = "previous", scope = "g" .. guild }, rows))
    end
    report("paying 2,000 " .. name .. " of 30", 500, function()
      assert(h.must(lb:settle(name, function() return true end, { delay_s = 0 })) == 2000)
    end)
  end
  server:stop()
end

---Each of 25 kinds of board goes through what a game does with it.
local function count_scripts()
  local server = testing.start()
  local lb, kinds = redis(server.config), 0
  local function memory(name) return tonumber(h.raw(server, "INFO", "memory"):match(name .. ":(%d+)")) end
  for _, feature in ipairs({
    {},
    { period = { every = "week", keep = 4 } },
    { snapshots = true },
    { journal_s = 60 },
    { teams = true },
  }) do
    for _, ranking in ipairs({
      { operator = "add" },
      { operator = "set", profiles = true },
      { operator = "best", tiebreak = "earliest", profiles = true },
      { operator = "add", tiebreak = "earliest", ranking = "competition" },
      { operator = "best", ranking = "dense" },
    }) do
      kinds = kinds + 1
      local name = "b" .. kinds
      local board, fields = { name = name, scope = feature.teams and "t" or nil }, { score = 1 }
      for key, value in pairs(feature) do
        ranking[key] = value
      end
      h.must(lb:create_board(name, ranking))
      for _, options in ipairs({ {}, { request_id = "r" }, { with_rank = true }, { data = 1 } }) do
        h.must(lb:set_entry(board, "a", fields, options))
        h.must(lb.async:set_entry(board, "b", fields, options))
        h.must(lb:flush())
      end
      h.must(lb:set_entries(board, { { player_id = "c", fields = fields }, { player_id = "d", fields = fields } }))
      for method, argument in pairs({ top_n = 10, get_rank = "a", get_entry = "a", page = {}, remove_entry = "c" }) do
        h.must(lb[method](lb, board, argument))
      end
      h.must(lb:around(board, "a", 3))
      h.must(lb:ban_player(name, "d"))
      h.must(lb:unban_player(name, "d"))
    end
  end
  h.must(lb:erase_player("d"))
  h.raw(server, "EVAL", "return collectgarbage()", 0)
  local text, compiled = memory("used_memory_scripts") / 2 ^ 20, memory("used_memory_lua") / 2 ^ 20
  local found = ("%d scripts, %.1f MiB of text and %.1f compiled"):format(
    memory("number_of_cached_scripts") - 1,
    text,
    compiled
  )
  print()
  h.report("25 kinds of board put into Redis", found)
  server:stop()
end

count_instructions()
count_round_trips()
count_scripts()
time_calls()
