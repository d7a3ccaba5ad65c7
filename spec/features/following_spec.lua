-- A write to a team that its player has left.
local faults = require("spec.support.faults")
local support = require("spec.support")

local must, write = support.must, support.write
local LIONS, WOLVES, OWLS =
  { name = "b", scope = "lions" }, { name = "b", scope = "wolves" }, { name = "b", scope = "owls" }

support.on_each_deployment("a write to the old team", function(world)
  local lb
  local DEFINITION = { operator = "add", teams = true, period = { every = "year", keep = 1 }, journal_s = 3600 }
  before_each(function()
    lb = world.lb
    must(lb:set_time(1798027200))
    must(lb:create_board("b", DEFINITION))
    write(lb, LIONS, "ada", 10)
    must(lb:set_time(1798027260))
    must(lb:move_entry(LIONS, "ada", "wolves"))
  end)

  local function totals() return support.listing(lb, { name = "b", teams = true }) end

  it("follows the move, and says where to", function()
    local result = must(lb:set_entry(LIONS, "ada", { score = 1 }, { with_rank = true }))
    assert.same({ "wolves", 11, 1 }, { result.scope, result.fields.score, result.rank })
    assert.is_nil(must(lb:set_entry(WOLVES, "ada", { score = 1 })).scope)
    assert.equal("wolves", must(must(lb.async:set_entry(LIONS, "ada", { score = 1 })):wait()).scope)
    local rows = { { player_id = "ada", fields = { score = 1 } }, { player_id = "bo", fields = { score = 2 } } }
    assert.equal(2, must(lb:set_entries(LIONS, rows)))
    assert.is_false(must(lb:remove_entry(LIONS, "ada")))
    assert.equal("1 wolves 14 nil\n2 lions 2 nil", totals())
    for _, key in ipairs(faults.keys(world.servers, "*moved_to*")) do
      assert.is_true(support.raw(key.server, "PTTL", key.name) > 0)
    end
  end)

  it("keeps its place among the player's own calls in a batch", function()
    local outcomes = must(lb:batch({
      { "set_entry", LIONS, "ada", { score = 1 }, { operator = "set" } },
      { "get_entry", WOLVES, "ada" },
      { "set_entry", LIONS, "ada", { score = 2 }, { operator = "set" } },
      { "set_entry", WOLVES, "ada", { score = 3 }, { operator = "set" } },
    }))
    assert.same({ 1, 3 }, { outcomes[2][2].fields.score, support.score(lb, WOLVES, "ada") })
  end)

  it("follows several moves, one of a player with no points, and one back", function()
    must(lb:move_entry(WOLVES, "ada", "owls"))
    assert.is_false(must(lb:move_entry(LIONS, "new", "owls")))
    write(lb, LIONS, "ada", 1, "new", 1)
    assert.equal("1 owls 12 nil", totals())
    must(lb:move_entry(OWLS, "ada", "lions"))
    write(lb, WOLVES, "ada", 1)
    assert.equal("1 lions 12 nil\n2 owls 1 nil", totals())
  end)

  it("is not led astray by a move that comes again, or too late", function()
    assert.is_false(must(lb:move_entry(LIONS, "ada", "bears")))
    must(lb:move_entry(WOLVES, "ada", "owls"))
    assert.is_false(must(lb:move_entry(LIONS, "ada", "wolves")))
    for _, team in ipairs({ LIONS, WOLVES }) do
      assert.equal("owls", must(lb:set_entry(team, "ada", { score = 1 })).scope)
    end
  end)

  it("follows after a rebuild and a restore", function()
    local path = os.tmpname()
    must(lb:alter_board("b", support.merged(DEFINITION, { tiebreak = "earliest" })))
    must(lb:export_board("b", path))
    must(lb:delete_board("b"))
    must(lb:import_board(path))
    os.remove(path)
    write(lb, LIONS, "ada", 1)
    assert.equal("1 wolves 11 nil", totals())
  end)

  it("stays there once the move is reverted, or the player erased", function()
    must(lb:revert_player("b", "ada", 1798027230))
    assert.equal("lions", must(lb:set_entry(WOLVES, "ada", { score = 1 })).scope)
    must(lb:remove_entry(LIONS, "ada"))
    write(lb, LIONS, "ada", 1)
    must(lb:move_entry(LIONS, "ada", "wolves"))
    must(lb:erase_player("ada"))
    write(lb, LIONS, "ada", 1)
    assert.equal("1 lions 1 nil", totals())
  end)
end)
