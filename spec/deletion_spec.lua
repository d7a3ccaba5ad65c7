-- Deleting, clearing and closing destroy only what they name, and it stays destroyed.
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
