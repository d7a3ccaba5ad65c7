-- 300 game servers with 25 boards each, and boards that are read across them.
local callgrind = require("bench.callgrind")
local h = require("bench.harness")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")

local must, REALMS, BOARDS, ALL = h.must, 300, 25, { all = true }
local KINDS = {
  {},
  { period = "week", operator = "add" },
  { operator = "best", tiebreak = "earliest" },
  { period = { every = "day", keep = 7 } },
  { snapshots = { every = "day" }, journal_s = 86400 },
}

local function create_realm(realm, profiles, players)
  for n = 1, BOARDS do
    must(realm:create_board("b" .. n, support.merged(KINDS[n % #KINDS + 1], { profiles = profiles })))
    support.fill(realm, "b" .. n, players)
  end
end

local function count_round_trips()
  local lb, server = h.start()
  for n = 1, REALMS do
    create_realm(lb:realm("s" .. n), "realm", 5)
  end
  must(lb:maintain())
  print(("\n%-46s %9s %7s %9s %7s"):format("Round trips, 300 realms of 25 boards", "all", "target", "one", "target"))
  for _, case in ipairs({
    { "maintain", most = 100 },
    { "find_player", "p1", most = 500 },
    { "ban_player", ALL, "p2", most = 500 },
    { "erase_player", "p3", most = 500 },
  }) do
    local function count(proxy)
      return support.round_trips(proxy, function() must(proxy[case[1]](proxy, support.unpack(case, 2))) end)
    end
    local one, all = count(lb:realm("s17")), count(lb)
    h.report(case[1], ("%9d %7d %9d %7d"):format(all, case.most, one, 12), all <= case.most and one <= 12)
  end
  server:stop()
end

local function weigh_profiles()
  local lb, server = h.start()
  local function bytes_a_player(profiles, board_count)
    local realm, players = lb:realm(tostring(profiles)), 3000
    create_realm(realm, profiles, 1)
    local before = h.used_memory(server)
    for n = 1, board_count do
      for player = 1, players do
        must(realm.async:set_profile("b" .. n, h.id(player), { name = "玩家" .. player, avatar = 7, level = 60 }))
      end
      must(lb:flush())
    end
    return (h.used_memory(server) - before) / players
  end
  local own, shared = bytes_a_player(true, BOARDS), bytes_a_player("realm", 1)
  h.report("a profile on 25 boards", ("%.0f bytes shared, %.0f not"):format(shared, own), shared <= own / 20)
  server:stop()
end

-- The same players in this many realms, and in one board with as many shards.
local function create_sources(lb, count)
  local definition, everyone = { operator = "best", tiebreak = "earliest" }, {}
  must(lb:create_board("shards" .. count, support.merged(definition, { shards = count })))
  for n = 1, count do
    local name, rows = ("g%d-%d:b"):format(count, n), {}
    for player = 1, 200 do
      rows[player] = { player_id = h.id(n * 1000 + player), fields = { score = math.random(1e6) } }
    end
    must(lb:create_board(name, definition))
    must(lb:set_entries(name, rows))
    everyone[n] = rows
  end
  for _, rows in ipairs(everyone) do
    must(lb:set_entries("shards" .. count, rows))
  end
end

-- A program that reads `count` times. It runs here for Redis's instructions, and alone for the client's.
local READS = [[
  local lb = require("shield.leaderboard.redis")({ url = %q, command_timeout_ms = 60000 })
  local sources, call, board = %d, %q, %q
  if board == "realms" then
    board, lb = { name = "b", realms = {} }, lb:realm("g" .. sources .. "-1")
    for n = 1, sources do board.realms[n] = "g" .. sources .. "-" .. n end
  else
    board = board .. sources
  end
  local before = select(2, lb:stats()).round_trips
  for n = 1, count do
    assert(lb[call](lb, board, call == "top_n" and 100 or ("p:%%012d"):format(1000 + n)))
  end
  return (select(2, lb:stats()).round_trips - before) / count]]

local function count_instructions()
  local server, thousands = callgrind.start_redis()
  local lb = redis({ url = server.url, command_timeout_ms = 60000 })
  print(
    ("\n%-46s %9s %9s %7s %7s"):format("Thousands of instructions, Redis and client", "ours", "base", "ratio", "trips")
  )

  local function write(proxy)
    return thousands(function(count)
      for n = 1, count do
        must(proxy:set_entry("b", h.id(n), { score = math.random(1e6) }))
      end
    end, 1000)
  end
  local inside, outside = write(lb:realm("s17")), write(lb)
  local text = ("%9.1f %9.1f %7.2f"):format(inside, outside, inside / outside)
  h.report("a write in a realm / outside, Redis alone", text, inside <= 1.02 * outside)

  for _, sources in ipairs({ 8, 300 }) do
    create_sources(lb, sources)
    for _, call in ipairs({ "get_rank", "top_n" }) do
      local round_trips
      local function cost(board)
        local code, count = READS:format(server.url, sources, call, board), sources > 8 and 20 or 100
        local run = assert((loadstring or load)("local count = ...\n" .. code))
        local in_redis = thousands(function(times) round_trips = run(times) end, count)
        return in_redis, callgrind.in_client(call .. board .. sources, code, count)
      end
      local base_redis, base_client = cost("shards")
      local in_redis, in_client = cost("realms")
      local ours, base = in_redis + in_client, base_redis + base_client
      text = ("%9.0f %9.0f %7.2f %7.1f"):format(ours, base, ours / base, round_trips)
      text = text .. (" (Redis %.0f and %.0f)"):format(in_redis, base_redis)
      h.report(("%s, %d realms / shards"):format(call, sources), text, ours <= 1.2 * base and round_trips <= 2)
    end
  end
  server:stop()
end

count_round_trips()
weigh_profiles()
count_instructions()
