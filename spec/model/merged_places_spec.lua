-- What a merge makes of ladders and leagues, which a single realm would have placed otherwise.
local support = require("spec.support")

local must = support.must
local SEEDS = tonumber(os.getenv("MODEL_SEEDS")) or 30
local REALMS, DAY, MONDAY = { "s1", "s2", "s3" }, 86400, 1797811200

local function new_id(id, realm) return realm == "s1" and id or tonumber(id) % 5 ~= 0 and realm .. "/" .. id end

support.on_each_deployment("after a merge", function(world)
  for seed = 1, math.ceil(SEEDS / 3) do
    it("ladders take turns, with seed " .. seed, function()
      local lb, random, ranked, hidden = world.lb, support.random(seed), {}, {}
      for turn, name in ipairs(REALMS) do
        local realm, size = lb:realm(name), random(2, 25)
        must(realm:create_board("b", { ladder = true }))
        for id = 1, size do
          must(realm:join_ladder("b", id))
        end
        for _ = 1, 30 do
          must(realm:swap_places("b", random(2, size), 1))
        end
        local banned = tostring(random(1, size))
        ranked[turn] = {}
        for _, id in ipairs(support.ids(realm:top_n("b", 99))) do
          if id == banned then hidden[turn] = new_id(id, name) and { new_id(id, name), #ranked[turn] + 1 } end
          ranked[turn][#ranked[turn] + 1] = id ~= banned and new_id(id, name) or nil
        end
        must(realm:ban_player("b", banned))
      end
      local function expected(unbanned)
        local ids = {}
        for place = 1, 26 do
          for turn in ipairs(REALMS) do
            ids[#ids + 1] = unbanned and hidden[turn] and hidden[turn][2] == place and hidden[turn][1] or nil
            ids[#ids + 1] = ranked[turn][place]
          end
        end
        return ids
      end

      must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = new_id }))
      assert.same(expected(), support.ids(lb:top_n("s1:b", 99)))
      for _, id in ipairs(must(lb:list_bans("s1:b")).player_ids) do
        must(lb:unban_player("s1:b", id))
      end
      must(lb:join_ladder("s1:b", "new"))
      assert.same(support.joined(expected(true), { "new" }), support.ids(lb:top_n("s1:b", 99)))
    end)

    -- The realms under "twin" have the same history, and are not merged.
    it(
      "each player of a league has the group, the tier and the reward that they would have had, with seed " .. seed,
      function()
        local lb, random, now = world.lb, support.random(seed), MONDAY + 3 * DAY
        local league = { tiers = { "low", "mid", "high" }, size = 4, promote = 1, demote = 1, idle_drop = random(0, 1) }
        local shards, is_paid, has_own_calendars = random({ 1, 1, 2 }), seed % 3 > 0, seed % 2 == 0
        local function map(id, realm)
          if shards == 1 then return new_id(id, realm) end
          return id
        end
        local function each_player(visit)
          for turn, realm in ipairs(REALMS) do
            for id = 1, 14 do
              visit(realm, tostring(id + 100 * turn))
            end
          end
        end
        local function pay(name, rewards)
          must(lb:settle(name, function(entries)
            for _, entry in ipairs(entries) do
              rewards[entry.player_id] = { entry.rank, entry.zone, entry.next_tier }
            end
          end))
          return rewards
        end

        must(lb:set_time(now))
        for turn, realm in ipairs(REALMS) do
          local period = { every = "week", reset_at = has_own_calendars and ("0%d:00"):format(turn) or nil }
          for _, name in ipairs({ realm, "twin:" .. realm }) do
            must(
              lb:create_board(
                name .. ":b",
                { league = league, period = period, shards = shards, tiebreak = "earliest" }
              )
            )
          end
        end
        for week = 1, 3 do
          each_player(function(realm, id)
            local score = random(1, 4) > 1 and random(1, 9)
            for _, name in ipairs(score and { realm, "twin:" .. realm } or {}) do
              must(lb:set_entry(name .. ":b", id, { score = score }))
            end
          end)
          if week == 3 then break end
          now = now + 7 * DAY
          must(lb:set_time(now))
          for _, name in ipairs(is_paid and must(lb:list_boards()) or {}) do
            pay(name, {})
          end
        end

        local before = {}
        each_player(function(realm, id) before[id] = must(lb:get_league(realm .. ":b", id)) end)
        must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = map }))
        each_player(function(realm, id)
          if not map(id, realm) then return must(lb:remove_entry("twin:" .. realm .. ":b", id)) end
          local now_league, mates = must(lb:get_league("s1:b", map(id, realm))), {}
          for _, entry in ipairs(before[id].entries) do
            mates[#mates + 1] = map(entry.player_id, realm) or nil
          end
          assert.same({ before[id].tier, mates }, { now_league.tier, support.column(now_league.entries, "player_id") })
          assert.same(before[id].last, now_league.last)
        end)

        must(lb:set_time(now + 7 * DAY))
        local rewards, expected = is_paid and pay("s1:b", {}) or {}, {}
        for _, realm in ipairs(is_paid and REALMS or {}) do
          pay("twin:" .. realm .. ":b", expected)
        end
        each_player(function(realm, id)
          local own = map(id, realm)
          if not own then return end
          assert.same(expected[id], rewards[own])
          must(lb:set_entry("s1:b", own, { score = 1 }))
          assert.equal(must(lb:get_league("twin:" .. realm .. ":b", id)).tier, must(lb:get_league("s1:b", own)).tier)
        end)
      end
    )
  end
end)
