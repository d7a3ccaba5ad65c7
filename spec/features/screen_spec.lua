local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must = support.must

support.on_each_deployment("a board with names #processes", function(world)
  local function enter(lb, player, score)
    must(lb:set_profile("b", player, { name = player:upper() }))
    must(lb:set_entry("b", player, { score = score }))
  end
  local function names(entries)
    local found = {}
    for place, entry in ipairs(entries) do
      found[place] = entry.player_id .. "=" .. (entry.profile or {}).name
    end
    return table.concat(found, " ")
  end

  for _, profiles in ipairs({ true, "realm" }) do
    it(
      "lists its top in one round trip while the players stay the same, with profiles " .. tostring(profiles),
      function()
        local lb, other = world.lb, support.open(world.config)
        local function check(expected, round_trips)
          local function list() assert.equal(expected, names(must(lb:top_n("b", 2)))) end
          assert.equal(round_trips, support.round_trips(lb, list))
        end
        must(lb:create_board("b", { operator = "best", tiebreak = "earliest", profiles = profiles }))
        enter(other, "a", 1)
        enter(other, "b", 2)
        must(lb:top_n("b", 2))
        -- A Cluster counts one for each node.
        local one = support.round_trips(lb, function() must(lb:top_n("b", 2)) end)
        assert.is_true(one == 1 or profiles == "realm" and #world.servers > 1)
        enter(other, "a", 3)
        must(other:set_profile("b", "b", { name = "New" }))
        check("a=A b=New", one)
        enter(other, "c", 4)
        check("c=C a=A", 2 * one)
        check("c=C a=A", one)
        must(other:ban_player("b", "c"))
        check("a=A b=New", 2 * one)
        must(other:set_data("b", "a", "late"))
        assert.equal("late", must(lb:top_n("b", 2))[1].data)
      end
    )
  end

  it("gives each row its own name, wherever writes come between its steps", function()
    local lb, listed_twice =
      world.lb, 'select(1, lb:top_n("b", 2)) and lb:top_n("b", 2) and true, select(2, lb:top_n("b", 2))'
    must(lb:create_board("b", { tiebreak = "earliest", profiles = true }))
    enter(lb, "p1", 1)
    enter(lb, "p2", 2)
    local call, newest = stepped(listed_twice, { config = world.config }), 2
    while call:run_to(call.sent + 1) do
      newest = newest + 1
      enter(lb, "p" .. newest, newest)
    end
    local entries = must(call:finish())
    local first = math.floor(entries[1].fields.score)
    assert.equal(("p%d=P%d p%d=P%d"):format(first, first, first - 1, first - 1), names(entries))
    assert.is_true(first < newest, "no write came between the rows and their names")
  end)

  it("keeps the order of queued ties around a profile, when Redis has lost its scripts", function()
    local lb = world.lb
    must(lb:create_board("b", { tiebreak = "earliest", profiles = true }))
    for _, player in ipairs({ "a", "b", "c" }) do
      must(lb.async:set_entry("b", player .. 1, { score = 5 }, { data = 1 }))
      must(lb.async:set_profile("b", player .. 1, { name = player }))
      must(lb.async:set_entry("b", player .. 2, { score = 5 }, { request_id = player ~= "a" and player or nil }))
      must(lb:flush())
      for _, server in ipairs(world.servers) do
        support.raw(server, "SCRIPT", "FLUSH")
      end
    end
    assert.same({ "a1", "a2", "b1", "b2", "c1", "c2" }, support.ids(lb:top_n("b", 9)))
  end)

  for name, definition in pairs({ teams = { teams = true }, shards = { shards = 4 }, ladder = { ladder = true } }) do
    it("ends a batch of profiles and moves as it would end them in turn, with " .. name, function()
      local lb, results, round_trips = world.lb, {}, nil
      for _, board in ipairs({ "together", "in_turn" }) do
        local scores = name ~= "ladder" and { operator = "add", tiebreak = "earliest" } or {}
        must(lb:create_board(board, support.merged(definition, scores, { profiles = true })))
        local calls, random, from = {}, support.random(7), { name = board, scope = "old" }
        for n = 1, 100 do
          must(name == "ladder" and lb:join_ladder(from, n) or lb:set_entry(from, n, { score = 1 }))
          calls[#calls + 1] = { "set_profile", board, n, { name = n } }
          calls[#calls + 1] = { "move_entry", from, n, "new" .. random(1, 25) }
        end
        calls[#calls + 1] = { "move_entry", from, 1, "new1" }
        calls[#calls + 1] = { "set_profile", board, 1, { name = "last" } }
        if board == "together" then
          round_trips = support.round_trips(lb, function() results[board] = must(lb:batch(calls)) end)
        else
          results[board] = {}
          for at, call in ipairs(calls) do
            results[board][at] = { lb[call[1]](lb, support.unpack(call, 2)) }
          end
        end
        for team = 1, 25 do
          table.insert(
            results[board],
            (support.must_without_times(lb:top_n({ name = board, scope = "new" .. team }, 99)))
          )
        end
        if name == "teams" then
          table.insert(results[board], support.ids(lb:top_n({ name = board, teams = true }, 99)))
        end
      end
      assert.same(results.in_turn, results.together)
      if name == "teams" then assert.is_true(round_trips <= 8, round_trips) end
    end)
  end
end)
