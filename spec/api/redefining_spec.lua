-- A new definition destroys nothing that its call has not named, and the highest revision stands.
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, write = support.fails, support.must, support.write

local THURSDAY, DAY = 4102963200, 86400

support.on_each_deployment("a new definition", function(world)
  local lb
  before_each(function() lb = world.lb end)

  local function fields_of(id) return must(lb:get_entry("b", id)).fields end

  it("is refused if it leaves out a field, or has it under another name", function()
    must(lb:create_board("b", { fields = { "points" } }))
    must(lb:set_entry("b", "p", { points = 500 }))
    fails("board_conflict", { 'field "points"', "drop" }, lb:alter_board("b", { cache_ms = 1000 }))
    fails("board_conflict", { 'field "points"', "rename" }, lb:alter_board("b", { fields = { "pts" } }))
    assert.same({ points = 500 }, fields_of("p"))
    must(lb:alter_board("b", { cache_ms = 1000 }, { drop = { "points" } }))
    assert.same({ score = 0 }, fields_of("p"))
  end)

  it("is refused if it leaves out keys or an unpaid snapshot, and names each", function()
    local full = { operator = "add", profiles = true, journal_s = 3600, snapshots = { keep = 2 } }
    must(lb:create_board("b", full))
    write(lb, "b", "p", 5)
    must(lb:set_profile("b", "p", { name = "Ada" }))
    must(lb:take_snapshot("b", "final", { pay = true }))
    local keys, before = { "operator", "profiles", "journal_s", "snapshots" }, support.stored_definition(lb, "b")
    fails("board_conflict", support.joined(keys, { 'snapshot "final"' }), lb:alter_board("b", { shards = 2 }))
    fails("board_conflict", "profiles", lb:alter_board("b", support.merged(full, { profiles = false })))
    fails("board_conflict", 'unpaid = "drop"', lb:alter_board("b", { shards = 2 }, { drop = keys }))
    assert.same(before, support.stored_definition(lb, "b"))
    assert.equal("Ada", must(lb:get_entry("b", "p")).profile.name)
    must(lb:alter_board("b", { shards = 2 }, { drop = keys, unpaid = "drop" }))
    assert.same({ 5, "set" }, { support.score(lb, "b", "p"), support.stored_definition(lb, "b").operator })
  end)

  it("need not repeat a default, and may change any value that it gives", function()
    must(lb:create_board("b", { operator = "set", tiebreak = "player_id", shards = 2, cache_ms = 10 }))
    write(lb, "b", "p", 5)
    must(lb:alter_board("b", { shards = 1, cache_ms = 20 }))
    assert.equal(5, support.score(lb, "b", "p"))
  end)

  it("does not turn the order around by leaving out the fields", function()
    must(lb:create_board("b", { sort = "asc" }))
    write(lb, "b", "fast", 1, "slow", 9)
    fails("board_conflict", "score.order", lb:alter_board("b", { shards = 2 }))
    fails("board_conflict", "score.order", lb:alter_board("b", { fields = { "score" } }))
    must(lb:alter_board("b", { shards = 2, sort = "asc" }))
    assert.same({ "fast", "slow" }, support.ids(lb:top_n("b", 2)))
  end)

  local LEAGUE = { tiers = { "low", "high" }, promote = 1 }
  for key, case in pairs({
    ["t.order"] = { { fields = { { name = "t", order = "asc" } } }, { fields = { "t" } } },
    ["t.operator"] = { { fields = { "a", { name = "t", operator = "add" } } }, { fields = { "a", { name = "t" } } } },
    ["t.max"] = { { fields = { { name = "t", bits = 8, max = 9 } } }, { fields = { { name = "t", type = "int64" } } } },
    ["snapshots.pay"] = { { snapshots = { every = "week", pay = true } }, { snapshots = { every = "day" } } },
    ["snapshots.keep"] = { { snapshots = { keep = 30 } }, { snapshots = true } },
    ["teams.top"] = { { teams = { top = 3 } }, { teams = true } },
    ["league.size"] = {
      { period = "week", league = support.merged(LEAGUE, { size = 7 }) },
      { period = "week", league = LEAGUE },
    },
  }) do
    it("is refused if it leaves out " .. key .. ", and names no default beside it", function()
      must(lb:create_board("b", case[1]))
      must(
        lb:set_entry({ name = "b", scope = case[1].teams and "red" }, "p", { [case[1].fields and "t" or "score"] = 0 })
      )
      fails("board_conflict", ('drop = { "%s" }'):format(key), lb:alter_board("b", case[2]))
      must(lb:alter_board("b", case[2], { drop = { key } }))
    end)
  end

  it("does not reorder the teams of an unpaid snapshot", function()
    must(lb:create_board("b", { teams = true, snapshots = true }))
    write(lb, { name = "b", scope = "red" }, "p", 1)
    must(lb:take_snapshot("b", "final", { pay = true }))
    for _, change in ipairs({ { teams = { top = 1 } }, { teams = true, fields = { "stars", "score" } } }) do
      fails("board_busy", "reorder", lb:alter_board("b", support.merged(change, { snapshots = true })))
    end
  end)

  for layout, more in pairs({ ["in place"] = {}, ["in a rebuild"] = { shards = 3 } }) do
    it("renames a field " .. layout .. ", in its snapshots and its journal too", function()
      local rest = { snapshots = { keep = 2 }, journal_s = 3600 }
      must(lb:create_board("b", support.merged(rest, { fields = { "score", "level" } })))
      must(lb:set_entry("b", "p", { score = 7, level = 2 }))
      must(lb:take_snapshot("b", "then"))
      must(lb:set_entry("b", "p", { score = 9, level = 3 }))
      local renamed = support.merged(rest, more, { fields = { "points", "level" } })
      for _ = 1, 2 do
        must(lb:alter_board("b", renamed, { rename = { score = "points" } }))
        assert.same({ points = 9, level = 3 }, fields_of("p"))
      end
      assert.same({ points = 7, level = 2 }, must(lb:get_entry({ name = "b", snapshot = "then" }, "p")).fields)
      assert.same({ points = 7, level = 2 }, must(lb:history("b", "p"))[1].before)
      fails("invalid_args", "score", support.open(world.config):set_entry("b", "p", { score = 1 }))
    end)
  end

  it("lets a renamed field take the name of one that is dropped", function()
    must(lb:create_board("b", { fields = { "score", "new_score" } }))
    must(lb:set_entry("b", "p", { score = 1, new_score = 2 }))
    fails("board_conflict", 'field "score"', lb:alter_board("b", {}, { rename = { new_score = "score" } }))
    must(lb:alter_board("b", {}, { rename = { new_score = "score" }, drop = { "score" } }))
    assert.same({ score = 2 }, fields_of("p"))
  end)

  it("fills a new field, and must if it is ascending", function()
    must(lb:create_board("b"))
    write(lb, "b", "old", 5, "hidden", 5)
    must(lb:ban_player("b", "hidden"))
    local timed = { fields = { "score", { name = "seconds", order = "asc" }, { name = "level", bits = 4 } } }
    fails("invalid_args", { "seconds", "fill" }, lb:alter_board("b", timed))
    must(lb:alter_board("b", timed, { fill = { seconds = 600 } }))
    must(lb:unban_player("b", "hidden"))
    must(lb:set_entry("b", "new", { score = 5, seconds = 30 }))
    assert.same({ "new", "old", "hidden" }, support.ids(lb:top_n("b", 3)))
    assert.same({ score = 5, seconds = 600, level = 0 }, fields_of("hidden"))
  end)

  it("refuses options that would do nothing, or two things", function()
    must(lb:create_board("b", { fields = { "a", "b" } }))
    must(lb:set_entry("b", "p", { a = 1, b = 2 }))
    local function refuses(code, text, fields, options)
      fails(code, text, lb:alter_board("b", { fields = fields }, options))
    end
    refuses("invalid_args", "typo", { "c", "b" }, { rename = { typo = "c" } })
    refuses("invalid_args", "typo", { "c", "b" }, { rename = { a = "typo" } })
    refuses("invalid_args", "twice", { "b", "a" }, { rename = { a = "b", b = "a" } })
    refuses("invalid_args", "two fields", { "c" }, { rename = { a = "c", b = "c" } })
    refuses("invalid_args", "still has", { "a" }, { drop = { "a", "b" } })
    refuses("invalid_args", "new fields", { "a", "b", "c" }, { fill = { a = 1 } })
    refuses("out_of_range", "fill", { "a", "b", "c" }, { fill = { c = -1 } })
    refuses("invalid_args", "drop", { "a" }, { drop = "b" })
    refuses("invalid_args", "unpaid", { "a", "b" }, { unpaid = true })
    assert.same({ a = 1, b = 2 }, fields_of("p"))
  end)

  it("is refused if an entry comes while it replaces that of an empty board #processes", function()
    local game, refusals = support.open(world.config, { command_timeout_ms = 200 }), 0
    for at = 0, math.huge do
      must(lb:delete_board("b"))
      must(lb:create_board("b", { fields = { "points" } }))
      local altering = stepped("lb:alter_board('b', { shards = 2 })", { config = world.config })
      local is_stalled = altering:run_to(at)
      local is_written = is_stalled and game:set_entry("b", "p", { points = 5 })
      local ok, err = altering:finish()
      if not is_stalled then break end
      if is_written then
        fails("board_conflict", "points", ok, err)
        assert.same({ points = 5 }, fields_of("p"))
        refusals = refusals + 1
      end
    end
    assert.is_true(refusals > 2)
  end)

  describe("just after a reset that left no entries", function()
    local WEEKLY = { period = { every = "week", keep = 0 } }

    local function after_reset(more, store)
      must(lb:set_time(THURSDAY))
      must(lb:create_board("b", support.merged(WEEKLY, more)))
      write(lb, { name = "b", scope = "lions" }, "p", 1)
      store()
      must(lb:set_time(THURSDAY + 7 * DAY))
    end

    it("keeps the profiles", function()
      after_reset({ profiles = true }, function() must(lb:set_profile("b", "p", { name = "Ada" })) end)
      fails("board_conflict", "profiles", lb:create_board("b", WEEKLY))
      must(lb:create_board("b", support.merged(WEEKLY, { profiles = true, shards = 2 })))
      write(lb, "b", "p", 1)
      assert.equal("Ada", must(lb:get_entry("b", "p")).profile.name)
      must(lb:clear_board("b"))
      must(lb:create_board("b", WEEKLY, { drop = { "profiles", "shards" } }))
    end)

    it("keeps the teams' data", function()
      local teams = { name = "b", teams = true }
      after_reset({ teams = true }, function() must(lb:set_data(teams, "lions", { flag = "red" })) end)
      fails("board_conflict", "teams", lb:create_board("b", WEEKLY))
      write(lb, { name = "b", scope = "lions" }, "p", 1)
      assert.same({ flag = "red" }, must(lb:get_entry(teams, "lions")).data)
    end)

    it("replaces that of a board that stores nothing, and keeps its bans", function()
      after_reset({ profiles = true }, function() must(lb:ban_player("b", "bot")) end)
      must(lb:create_board("b", { fields = { "kills" } }))
      assert.is_true(must(lb:is_banned("b", "bot")))
    end)
  end)

  it("keeps the versions of removed entries", function()
    must(lb:create_board("b", { versions = true }))
    must(lb:remove_entry("b", "p", { version = 9 }))
    fails("board_conflict", "versions", lb:create_board("b", {}))
    assert.equal("stale", must(lb:set_entry("b", "p", { score = 1 }, { version = 8 })).status)
  end)

  it("from a backup keeps an empty board's bans, and replaces nothing else", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(lb, "source", "bot", 9, "p", 1)
    must(lb:export_board("source", path))
    must(lb:ban_player("b", "bot"))
    must(lb:import_board(path, { name = "b" }))
    assert.same({ "p" }, support.ids(lb:top_n("b", 5)))
    must(lb:unban_player("b", "bot"))
    assert.equal(9, support.score(lb, "b", "bot"))

    must(lb:create_board("faces", { profiles = true }))
    must(lb:set_profile("faces", "p", { name = "Ada" }))
    fails("board_conflict", "profiles", lb:import_board(path, { name = "faces" }))
    must(lb:close_board("closed"))
    fails("board_conflict", "closed periods", lb:import_board(path, { name = "closed" }))
  end)
end)

support.on_each_deployment("a revision", function(world)
  local OLD = { revision = 1, operator = "add" }
  local NEW = { revision = 2, operator = "add", fields = { "score", "stars" }, shards = 3, profiles = true }

  for contents, count in pairs({ full = 300, empty = 0 }) do
    it("alters the " .. contents .. " board if it is higher, and changes nothing if it is lower", function()
      local lb, old = world.lb, support.open(world.config)
      must(old:create_board("b", OLD))
      support.fill(old, "b", count)
      assert.same({ true }, { lb:create_board("b", NEW) })
      assert.same({ true, "outdated" }, { old:create_board("b", OLD) })
      assert.same({ true, "outdated" }, { old:create_board("b") })
      assert.same({ true, "outdated" }, { must(old.async:create_board("b", OLD)):wait() })
      assert.same({ 2, count }, { support.stored_definition(old, "b").revision, (must(old:count("b"))) })
    end)
  end

  it("is bound like alter_board, and does not make the same revision alter", function()
    local lb = world.lb
    must(lb:create_board("b", OLD))
    write(lb, "b", "p", 5)
    local points = { revision = 2, fields = { "points" } }
    fails("board_conflict", "revision", lb:create_board("b", support.merged(OLD, { shards = 2 })))
    fails("board_conflict", "period", lb:create_board("b", support.merged(NEW, { period = "day" })))
    fails("board_conflict", { "score", "operator" }, lb:create_board("b", points))
    for _ = 1, 2 do
      must(lb:create_board("b", points, { rename = { score = "points" }, drop = { "operator" } }))
    end
    assert.same({ points = 5 }, must(lb:get_entry("b", "p")).fields)
    fails("board_conflict", "revision", lb:alter_board("b", { fields = { "points" } }))
    fails("invalid_args", "revision", lb:create_board("b", { revision = 1.5 }))
  end)

  it("waits for another process's rebuild, within its deadline", function()
    local lb, waiter = world.lb, support.open(world.config, { command_timeout_ms = 60000 })
    must(lb:create_board("b", OLD))
    support.fill(lb, "b", 3000)
    local ticket
    must(lb:alter_board("b", NEW, {
      on_progress = function()
        if ticket then return end
        ticket = must(waiter.async:create_board("b", NEW))
        local hasty = support.open(world.config, { command_timeout_ms = 300 })
        fails("board_busy", "rebuilt", support.despite_stalls(hasty, "create_board", "b", NEW))
      end,
    }))
    assert.same({ true }, { ticket:wait() })
  end)

  for contents, count in pairs({ full = 3000, empty = 0 }) do
    it("stands on the " .. contents .. " board as old and new servers restart under writes #processes", function()
      local lb, RESTARTS, WRITES = world.lb, 12, 20
      if count > 0 then
        must(lb:create_board("b", OLD))
        support.fill(lb, "b", count)
      end
      local code = [[
        local support = require("spec.support")
        local random = support.random(given.seed + given.worker)
        for restart = 1, given.restarts do
          local server = support.open(given.config)
          local is_new = restart == given.restarts - given.worker or random(1, 3) == 1
          must(server:create_board("b", is_new and given.new or given.old))
          if is_new then must(server:set_profile("b", "w" .. given.worker, { restart = restart })) end
          for _ = 1, restart > given.idle and given.writes or 0 do
            must(server:set_entry("b", "w" .. given.worker, { score = 1 }))
          end
          if is_new then print(restart) end
        end]]
      local idle, config = count > 0 and 0 or RESTARTS / 2, support.merged(world.config, { command_timeout_ms = 60000 })
      local given =
        { config = config, old = OLD, new = NEW, restarts = RESTARTS, writes = WRITES, idle = idle, seed = count }
      for worker, output in ipairs(process.finish_all(process.start_many(3, code, given))) do
        local entry = must(lb:get_entry("b", "w" .. worker))
        assert.equal((RESTARTS - idle) * WRITES, entry.fields.score)
        assert.equal(tonumber(output:match("%d+$")), entry.profile.restart)
      end
      assert.same({ 2, count + 3 }, { support.stored_definition(lb, "b").revision, (must(lb:count("b"))) })
    end)
  end
end)
