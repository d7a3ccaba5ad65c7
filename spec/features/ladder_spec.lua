local process = require("spec.support.process")
local support = require("spec.support")

local fails, ids, must = support.fails, support.ids, support.must

local function seed(lb, board, ...)
  for _, id in ipairs({ ... }) do
    must(lb:join_ladder(board, id))
  end
end

describe("a ladder", function()
  local lb
  support.with_redis(function(proxy)
    lb = proxy
    must(lb:create_board("b", { ladder = true }))
    seed(lb, "b", "a", "b", "c", "d")
  end)
  local function order() return table.concat(ids(lb:top_n("b", 100))) end

  it("puts a newcomer last, leaves anyone else, and shows no fields", function()
    assert.same({ status = "updated", rank = 5 }, must(lb:join_ladder("b", "e", { data = { robot = true } })))
    assert.same({ status = "unchanged", rank = 2 }, must(lb:join_ladder("b", "b")))
    assert.same({ player_id = "e", rank = 5, fields = {}, data = { robot = true } }, must(lb:get_entry("b", "e")))
  end)

  it("swaps in one round trip, and only upwards", function()
    assert.equal(
      1,
      support.round_trips(
        lb,
        function()
          assert.same(
            { status = "updated", rank = 2, previous_rank = 4, loser_rank = 4 },
            must(lb:swap_places("b", "d", "b"))
          )
        end
      )
    )
    assert.same(
      { status = "unchanged", rank = 1, previous_rank = 1, loser_rank = 3 },
      must(lb:swap_places("b", "a", "c"))
    )
    assert.same(
      { status = "updated", rank = 1, previous_rank = 0, loser_rank = 5 },
      must(lb:swap_places("b", "e", "a"))
    )
    assert.equal("edcba", order())
  end)

  it("changes nothing for a stale fight, and does not use up its request id", function()
    assert.equal("stale", must(lb:swap_places("b", "new", "absent")).status)
    assert.equal("stale", must(lb:swap_places("b", "d", "a", { expect_loser_rank = 2, request_id = 1 })).status)
    assert.equal("abcd", order())
    assert.equal("updated", must(lb:swap_places("b", "d", "a", { expect_loser_rank = 1, request_id = 1 })).status)
    must(lb:swap_places("b", "a", "d"))
    assert.equal("duplicate", must(lb:swap_places("b", "d", "a", { request_id = 1 })).status)
    assert.equal("abcd", order())
  end)

  it("closes up behind a ban, and gives the place back", function()
    must(lb:ban_player("b", "d"))
    assert.same(
      { "banned", "banned" },
      { must(lb:swap_places("b", "d", "a")).status, must(lb:swap_places("b", "a", "d")).status }
    )
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:export_board("b", path))
    must(lb:delete_board("b"))
    must(lb:import_board(path))
    assert.equal(4, must(lb:join_ladder("b", "A")).rank)
    must(lb:unban_player("b", "d"))
    assert.equal("abcdA", order())
  end)

  it("keeps the order of many moves in a batch and in the queue, in few round trips", function()
    local calls, expected = {}, { "a", "b", "c", "d" }
    for n = 1, 1000 do
      calls[n], expected[4 + n] = { "join_ladder", "b", "r" .. n }, "r" .. n
      expected[1004 + n] = "q" .. n
    end
    assert.equal(8, support.round_trips(lb, function() must(lb:batch(calls)) end))
    for n = 1, 1000 do
      must(lb.async:join_ladder("b", "q" .. n))
    end
    must(lb:flush())
    assert.same(expected, ids(lb:top_n("b", 3000)))
  end)

  it("loses nobody from a backup that is made during fights, and fights on after it", function()
    local calls, random, path = {}, support.random(5), os.tmpname()
    finally(function() os.remove(path) end)
    for n = 1, 3000 do
      calls[n] = { "join_ladder", "b", n }
    end
    must(lb:batch(calls))
    must(lb:export_board("b", path, {
      on_progress = function()
        for _ = 1, 200 do
          must(lb:swap_places("b", random(1501, 3000), random(1, 1500)))
        end
      end,
    }))
    must(lb:import_board(path, { name = "copy" }))
    local restored = ids(lb:top_n("copy", 4000))
    assert.equal(3004, #restored)
    -- The last player climbs past each of the others in turn.
    calls = {}
    for rank = 3003, 1, -1 do
      calls[#calls + 1] = { "swap_places", "copy", restored[3004], restored[rank], { expect_loser_rank = rank } }
    end
    for index, outcome in ipairs(must(lb:batch(calls))) do
      assert.same({ "updated", 3005 - index }, { outcome[2].status, outcome[2].previous_rank })
    end
  end)

  it("takes no move once it is closed", function()
    must(lb:close_board("b"))
    fails("period_closed", "closed", lb:join_ladder("b", "e"))
    fails("period_closed", "closed", lb:swap_places("b", "d", "a"))
  end)

  it("describes itself in a form that creates it again", function()
    local described = must(lb:describe_board("b"))
    assert.same({ true, {} }, { described.definition.ladder, described.ranges })
    must(lb:create_board("b", described.definition))
  end)

  it("refuses what needs a score, and other boards refuse its moves", function()
    fails("unsupported", "swap_places", lb:set_entry("b", "a", { score = 1 }))
    fails("unsupported", "ladder", lb:set_entries("b", { { player_id = "a", fields = {} } }))
    fails("unsupported", "ladder", lb:count("b", { min = 1 }))
    fails("unsupported", "ladder", lb:rank_for_fields("b", { place = 1 }))
    fails("unsupported", "ladder", lb:estimate_rank("b", "a", {}, 10))
    fails("unsupported", "ladder", lb:merge_boards("b", "other"))
    fails("unsupported", "ladder", lb:alter_board("b", {}))
    fails("unsupported", "ladder = true", lb:join_ladder("other", "a"))
    fails("unsupported", "ladder = true", lb:swap_places("other", "a", "b"))
    fails("invalid_args", "same player", lb:swap_places("b", 7, "7"))
    fails("invalid_args", "expect_loser_rank", lb:swap_places("b", "a", "b", { expect_loser_rank = 0 }))
    for key, value in pairs({ shards = 2, max_entries = 5, fields = { "x" }, operator = "add", ranking = "dense" }) do
      fails("unsupported", key, lb:create_board("c", { ladder = true, [key] = value }))
    end
    assert.same({ "b" }, must(lb:list_boards()))
  end)
end)

describe("sample", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  for layout, definition in pairs(support.layouts) do
    for _, last in ipairs({ 110, 1100 }) do
      it(("draws evenly from places 101 to %d of a %s board"):format(last, layout), function()
        must(lb:create_board("b", definition))
        support.fill(lb, "b", 1200, function(n) return -n end)
        local tenths, width = {}, (last - 100) / 10
        for _ = 1, 200 do
          local drawn = must(lb:sample("b", { first = 101, last = last, n = 3 }))
          assert.is_true(#drawn == 3 and drawn[1].rank < drawn[2].rank and drawn[2].rank < drawn[3].rank)
          for _, entry in ipairs(drawn) do
            assert.equal("p" .. entry.rank, entry.player_id)
            local tenth = math.ceil((entry.rank - 100) / width)
            tenths[tenth] = (tenths[tenth] or 0) + 1
          end
        end
        -- 60 are expected in each. Chance alone goes this far once in a hundred million runs.
        for tenth = 1, 10 do
          assert.near(63, tenths[tenth], 47)
        end
      end)
    end
  end

  it("leaves out the excluded, and gives all there are if they are too few", function()
    support.fill(lb, "b", 1000)
    local excluded = {}
    for n = 1, 998 do
      excluded[n] = "p" .. n
    end
    assert.same({ "p1000", "p999" }, ids(lb:sample("b", { n = 5, exclude = excluded })))
    assert.same(
      { 1, 0, 0 },
      { #must(lb:sample("b")), #must(lb:sample("b", { first = 1001 })), #must(lb:sample("none")) }
    )
    fails("invalid_args", "last", lb:sample("b", { first = 5, last = 4 }))
    fails("invalid_args", "exclude[1]", lb:sample("b", { exclude = { {} } }))
  end)
end)

support.on_each_deployment("eight processes that fight at random #processes", function(world)
  it("keep the ranks a permutation, and count each fight once", function()
    local lb, players = world.lb, {}
    must(lb:create_board("b", { ladder = true }))
    for n = 1, 12 do
      players[n] = "p" .. n
    end
    seed(lb, "b", support.unpack(players))
    for _, server in ipairs(world.servers) do
      support.raw(server, "CONFIG", "RESETSTAT")
    end
    local relay = #world.servers == 1 and process.relay(world.servers[1], { cut_chance = 0.05 })
    local fighters = process.start_many(
      8,
      [[
      math.randomseed(given.worker)
      if given.relay and given.worker > 4 then lb = require("shield.leaderboard.redis")({ port = given.relay }) end
      local swapped, unknown = 0, 0
      for fight = 1, 250 do
        local winner = math.random(12)
        local loser, options = (winner + math.random(11) - 1) % 12 + 1, { request_id = given.worker .. "/" .. fight }
        local ok, result
        repeat
          ok, result = lb:swap_places("b", "p" .. winner, "p" .. loser, options)
          assert(ok or result.retryable, tostring(result))
        until ok
        if result.status == "updated" then
          assert(result.rank < result.previous_rank and result.loser_rank == result.previous_rank)
          swapped = swapped + 1
        end
        if result.status == "duplicate" then unknown = unknown + 1 end
      end
      print(swapped, unknown)]],
      { config = world.config, relay = relay and relay.port }
    )
    for _ = 1, 100 do
      local seen = ids(support.open(world.config):top_n("b", 20))
      table.sort(seen, function(a, b) return tonumber(a:sub(2)) < tonumber(b:sub(2)) end)
      assert.same(players, seen)
      -- A Cluster's nodes are reached directly, so there the server does the cutting.
      for _, server in ipairs(relay and {} or world.servers) do
        support.raw(server, "CLIENT", "KILL", "TYPE", "normal")
      end
    end
    local swapped, unknown, counted, swaps = 0, 0, 0, 0
    for _, output in ipairs(process.finish_all(fighters)) do
      swapped, unknown = swapped + output:match("^%d+"), unknown + output:match("%d+$")
    end
    if relay then relay:kill() end
    for _, server in ipairs(world.servers) do
      local stats = support.raw(server, "INFO", "commandstats")
      -- A fight that counts records its id with a ZADD. One that swaps also has a ZMSCORE and a second ZADD.
      local lookups = stats:match("cmdstat_zmscore:calls=(%d+)") or 0
      counted, swaps = counted + (stats:match("cmdstat_zadd:calls=(%d+)") or 0) - lookups, swaps + lookups
    end
    assert.equal(8 * 250, counted)
    assert.is_true(swaps >= swapped and swaps <= swapped + unknown)
    assert.is_true(unknown > 0 or not relay)
  end)
end)
