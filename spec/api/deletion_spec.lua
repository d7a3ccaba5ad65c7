-- Deleting, clearing and closing destroy only what they name, and it stays destroyed.
local faults = require("spec.support.faults")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, write = support.fails, support.must, support.write

support.on_each_deployment("a board that another process has deleted", function(world)
  local ADDS = { operator = "add", shards = 3 }

  local function flush()
    for _, server in ipairs(world.servers) do
      support.raw(server, "FLUSHALL")
    end
  end

  for manner, settings in pairs({ ["a strict"] = { strict = true }, ["an ordinary"] = {} }) do
    it("takes no write from " .. manner .. " process that declared it, until that declares it again", function()
      local game = support.open(world.config, settings)
      must(game:create_board("b", ADDS))
      write(game, "b", "p", 1)
      must(world.lb:delete_board("b"))
      fails("board_not_found", { "deleted", "create_board" }, game:set_entry("b", "p", { score = 1 }))
      fails("board_not_found", "deleted", must(game.async:set_entry("b", "p", { score = 1 })):wait())
      fails("board_not_found", "deleted", game:ban_player("b", "p"))
      assert.same({ {}, {} }, { must(game:list_boards()), (must(game:top_n("b", 5))) })
      must(game:create_board("b", ADDS))
      write(game, "b", "p", 1, "p", 1)
      assert.equal(2, support.score(game, "b", "p"))
      flush()
      write(game, "b", "p", 3, "p", 3)
      assert.equal(6, support.score(game, "b", "p"))
    end)
  end

  it("is not brought back by a process that has only used its definition", function()
    local game = support.open(world.config)
    must(world.lb:create_board("b", ADDS))
    write(game, "b", "p", 1)
    must(world.lb:delete_board("b"))
    fails("board_not_found", "deleted", game:set_entry("b", "p", { score = 1 }))
    must(world.lb:create_board("b", ADDS))
    write(game, "b", "p", 1)
  end)

  it("comes again with the next write if nobody ever defined it", function()
    local game = support.open(world.config)
    write(game, "b", "p", 1)
    must(world.lb:delete_board("b"))
    write(game, "b", "q", 1)
    assert.same({ "q" }, support.ids(game:top_n("b", 5)))
  end)
end)

support.on_each_deployment("a board that owes a payout", function(world)
  local NOON, DAY, DROP = 4102920000, 86400, { unpaid = "drop" }
  local lb

  local function pay_nobody() end

  -- Pays the first page of each ranking, and fails on the second.
  local function begin_payout()
    local function pay(entries) assert(entries[1].rank == 1, "the mail is down") end
    fails("handler_failed", "mail", lb:settle("b", pay, { page_size = 2 }))
  end

  local function play(definition)
    lb = world.lb
    must(lb:set_time(NOON))
    must(lb:create_board("b", support.merged(definition, { shards = 2 })))
    support.fill(lb, "b", 5)
  end

  it("is not deleted while a payout is half done", function()
    play({})
    must(lb:close_board("b"))
    begin_payout()
    fails("board_busy", { "period total", 'unpaid = "drop"' }, support.open(world.config):delete_board("b"))
    assert.equal(1, must(lb:settle("b", pay_nobody)))
    must(lb:delete_board("b"))
  end)

  it("is not deleted while a snapshot is unpaid, even one that is not built yet", function()
    play({ snapshots = { every = "day", pay = true } })
    must(lb:take_snapshot("b", "final", { pay = true }))
    fails("board_busy", 'snapshot "final"', lb:delete_board("b"))
    must(lb:settle("b", pay_nobody, { snapshots = true }))
    must(lb:set_time(NOON + DAY))
    fails("board_busy", 'snapshot "2100-01-07"', lb:delete_board("b"))
    must(lb:delete_board("b", DROP))
    assert.same({}, faults.remains(world.servers))
  end)

  it("owes each period that ends after the first settle, also as a backup, and not in its next life", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    play({ period = "day" })
    assert.equal(0, must(lb:settle("b", pay_nobody)))
    must(lb:set_time(NOON + DAY))
    fails("board_busy", "period 2100-01-06", lb:delete_board("b"))
    must(lb:export_board("b", path))
    must(lb:delete_board("b", DROP))
    must(lb:import_board(path))
    fails("board_busy", "period 2100-01-06", lb:delete_board("b"))
    must(lb:delete_board("b", DROP))

    play({ period = "day" })
    must(lb:set_time(NOON + DAY))
    must(lb:delete_board("b"))
  end)

  it("is not cleared while that ranking is half paid", function()
    play({})
    support.fill(lb, { name = "b", scope = "small" }, 1)
    must(lb:close_board("b"))
    begin_payout()
    fails("board_busy", { "has begun", 'unpaid = "drop"' }, lb:clear_board("b"))
    assert.equal(5, must(lb:count("b")))
    must(lb:clear_board({ name = "b", scope = "small" }))
    fails("invalid_args", "unpaid", lb:clear_board("b", { unpaid = "yes" }))
    must(lb:clear_board("b", DROP))
    assert.same({ 0, {} }, { must(lb:count("b")), (must(lb:list_unsettled("b"))) })
  end)

  for _, call in ipairs({ "delete_board", "clear_board" }) do
    it("is safe from a " .. call .. " during which the payout begins #processes", function()
      local refusals = 0
      lb = world.lb
      for at = 0, math.huge do
        must(lb:delete_board("b", DROP))
        must(lb:create_board("b"))
        support.fill(lb, "b", 5)
        must(lb:close_board("b"))
        local destroying, has_begun = stepped(("lb:%s('b')"):format(call), { config = world.config }), false
        local is_stalled = destroying:run_to(at)
        support.open(world.config, { command_timeout_ms = 200 }):settle("b", function(entries)
          assert(entries[1].rank == 1, "the mail is down")
          has_begun = true
        end, { page_size = 2 })
        local ok, err = destroying:finish()
        if not is_stalled then break end
        if has_begun then
          fails("board_busy", "unpaid", ok, err)
          refusals = refusals + 1
        end
      end
      assert.is_true(refusals > 1)
    end)
  end
end)

support.on_each_deployment("close_board", function(world)
  it("refuses to close every scope in the name of one", function()
    local lb, lions = world.lb, { name = "b", scope = "lions" }
    must(lb:create_board("b", { teams = true }))
    fails("invalid_args", "every scope", lb:close_board(lions))
    fails("invalid_args", "every scope", lb:close_board({ name = "b", teams = true }))
    write(lb, lions, "p", 1)
  end)
end)
