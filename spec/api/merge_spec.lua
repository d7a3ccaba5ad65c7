local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, ids, score, write = support.fails, support.must, support.ids, support.score, support.write

describe("merge_boards", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("writes by the target's operator, with data, matching fields by name", function()
    must(lb:create_board("from", { fields = { "level", "score" }, shards = 3 }))
    must(lb:create_board("to", { fields = { "score", "level" }, operator = "add" }))
    must(lb:set_entry("from", "a", { score = 5, level = 1 }, { data = "Ann" }))
    write(lb, "from", "b", 1, "cheat", 9)
    write(lb, "to", "a", 10)
    must(lb:ban_player("from", "cheat"))
    assert.equal(2, must(lb:merge_boards("from", "to")))
    assert.same(
      { player_id = "a", rank = 1, fields = { score = 15, level = 1 }, data = "Ann" },
      must(lb:get_entry("to", "a"))
    )
    assert.same({ "a", "b" }, ids(lb:top_n("to", 5)))
  end)

  it("takes other fields and their time from map_fields, which gets the source's id", function()
    must(lb:create_board("to", { fields = { "level" }, tiebreak = "earliest" }))
    write(lb, "from", "a", 5200, "b", 5100)
    local seen = {}
    local function map_fields(id, fields)
      seen[id] = true
      return { level = math.floor(fields.score / 1000) }, fields.score % 1000
    end
    fails("invalid_args", "map_fields", lb:merge_boards("from", "to"))
    must(lb:merge_boards("from", "to", { map_fields = map_fields, map_id = string.upper }))
    assert.same({ { "B", "A" }, { a = true, b = true } }, { ids(lb:top_n("to", 5)), seen })
    for cause, wrong in pairs({
      ["must be a table, not nil"] = function() end,
      ["the time must be"] = function() return {}, 1798027200000 end,
      ["map_fields raised"] = error,
    }) do
      fails("handler_failed", cause, lb:merge_boards("from", "to", { map_fields = wrong }))
    end
  end)

  it("merges each player once for each merge id and target period", function()
    must(lb:create_board("to", { operator = "add", period = "day" }))
    write(lb, "from", "a", 5)
    local first, second = { name = "to", period = "2026-01-01" }, { name = "to", period = "2026-01-02" }
    for _, target in ipairs({ first, first, second }) do
      assert.equal(1, must(lb:merge_boards("from", target)))
    end
    assert.same({ 5, 5 }, { score(lb, first, "a"), score(lb, second, "a") })
    must(lb:merge_boards("from", first, { merge_id = "again" }))
    must(lb:merge_boards(second, first))
    assert.equal(0, must(lb:merge_boards(first, first)))
    assert.equal(15, score(lb, first, "a"))
    must(lb:merge_boards("from", first, { merge_id = "reset", operator = "set" }))
    assert.equal(5, score(lb, first, "a"))
  end)

  it("renames players, two into one if asked", function()
    write(lb, "from", "a", 1, "b", 2, "c", 4)
    for _ = 1, 2 do
      must(lb:merge_boards("from", "to", { operator = "add", map_id = function(id) return id == "c" and 7 or "a" end }))
    end
    assert.same({ 3, 4 }, { score(lb, "to", "a"), score(lb, "to", "7") })
    fails("handler_failed", { "map_id", "nil" }, lb:merge_boards("from", "x", { map_id = function() end }))
    fails(
      "handler_failed",
      "no such account",
      lb:merge_boards("from", "x", { map_id = function() error("no such account") end })
    )
  end)

  it("keeps the order of ties", function()
    must(lb:create_board("by_time", { tiebreak = "earliest", shards = 4 }))
    must(lb:create_board("to", { tiebreak = "earliest", shards = 3 }))
    write(lb, "by_time", "m", 1)
    write(lb, "to", "own", 1)
    write(lb, "by_time", "z", 1, "a", 1)
    write(lb, "by_id", "x1", 1, "x3", 1, "x2", 1)
    must(lb:merge_boards("by_time", "to"))
    must(lb:merge_boards("by_id", "to"))
    assert.same({ "m", "own", "z", "a", "x3", "x2", "x1" }, ids(lb:top_n("to", 9)))
  end)

  it("keeps the order of ties among entries that replace newer ones, and dates a sum by its later part", function()
    must(lb:create_board("from", { tiebreak = "earliest" }))
    write(lb, "from", "a", 5, "b", 5)
    for operator, order in pairs({ set = { "a", "b" }, best = { "a", "b" }, add = { "b", "a" } }) do
      must(lb:create_board(operator, { tiebreak = "earliest", operator = operator }))
      write(lb, operator, "b", 1, "a", 1)
      must(lb:merge_boards("from", operator))
      assert.same(order, ids(lb:top_n(operator, 2)))
    end
  end)

  for what, change in pairs({
    rebuilt = function(other) return other:alter_board("from", { shards = 2 }) end,
    deleted = function(other) return other:delete_board("from") end,
  }) do
    it("takes all of a source that is " .. what .. " once the writing has begun", function()
      support.fill(lb, "from", 3000, function() return 1 end)
      local options = { operator = "add", on_progress = function() must(change(support.open(server.config))) end }
      assert.equal(3000, must(lb:merge_boards("from", "to", options)))
      assert.equal(3000, must(lb:count("to", { min = 1, max = 1 })))
    end)
  end

  it("writes nothing if the source is deleted while it is read #processes", function()
    support.fill(lb, "from", 3000)
    support.raw(server, "CONFIG", "RESETSTAT")
    local job = stepped("lb:merge_boards('from', 'to')", { config = server.config })
    job:run_until(function() return faults.count_scans({ server }) > 0 end)
    must(lb:delete_board("from"))
    fails("board_not_found", "deleted", job:finish())
    assert.equal(0, must(lb:count("to")))
  end)

  it("leaves out whom map_id gives false, and counts by reason all that it has left out", function()
    write(lb, "from", "a", 1, "gone", 2, "cheat", 3, "unwanted", 4)
    must(lb:ban_player("from", "cheat"))
    must(lb:ban_player("to", "unwanted"))
    local options = { operator = "add", map_id = function(id) return id ~= "gone" and id end }
    assert.same({ true, 3, { banned = 2, dropped = 1 } }, { lb:merge_boards("from", "to", options) })
    assert.same({ "a" }, ids(lb:top_n("to", 5)))
    assert.equal(1, score(lb, "to", "a"))
    write(lb, "whole", "a", 1)
    assert.same({ true, 1 }, { lb:merge_boards("whole", "to") })
  end)

  it("lets a newer version in the target stand, and carries the source's own", function()
    for _, name in ipairs({ "from", "to" }) do
      must(lb:create_board(name, { versions = true }))
    end
    must(lb:set_entry("from", "late", { score = 1 }, { version = 1 }))
    must(lb:set_entry("from", "other", { score = 5 }, { version = 5 }))
    local function map_id(id)
      must(lb:set_entry("to", "late", { score = 2 }, { version = 2 }))
      return id
    end
    assert.same({ true, 2, { stale = 1 } }, { lb:merge_boards("from", "to", { map_id = map_id }) })
    assert.same({ 2, 5 }, { score(lb, "to", "late"), score(lb, "to", "other") })
    assert.equal("stale", must(lb:set_entry("to", "other", { score = 4 }, { version = 4 })).status)
    must(lb:merge_boards("from", "to", { map_fields = function() return { score = 50 } end }))
    assert.same({ 2, 50 }, { score(lb, "to", "late"), score(lb, "to", "other") })
    must(lb:merge_boards("from", "to", { operator = "add" }))
    assert.equal(3, score(lb, "to", "late"))
  end)

  it("refuses the name alone of a board whose entries all have scopes, as export_csv does", function()
    write(lb, { name = "from", scope = "lions" }, "a", 1)
    local path = os.tmpname()
    fails("invalid_args", { 'scope = "lions"', "list_scopes" }, lb:merge_boards("from", "to"))
    fails("invalid_args", { 'scope = "lions"', "list_scopes" }, lb:export_csv("from", path))
    assert.equal(0, must(lb:merge_boards({ name = "from", scope = "tigers" }, "to")))
    write(lb, "from", "b", 1)
    assert.same({ 1, 1 }, { must(lb:merge_boards("from", "to")), (must(lb:export_csv("from", path))) })
    os.remove(path)
  end)

  it("refuses other fields, values that do not fit, and a closed target", function()
    write(lb, "from", "big", 300)
    must(lb:create_board("other", { fields = { "kills" } }))
    must(lb:create_board("small", { fields = { { name = "score", bits = 8 } } }))
    must(lb:close_board("closed"))
    fails("invalid_args", { "score", "kills" }, lb:merge_boards("from", "other"))
    fails("out_of_range", 'player "big"', lb:merge_boards("from", "small"))
    fails("period_closed", "closed", lb:merge_boards("from", "closed"))
  end)

  it("gives exact totals when killed halfway and run again", function()
    must(lb:create_board("to", { operator = "add", shards = 4 }))
    support.fill(lb, "from", 5000, function(n) return n % 7 end)
    support.fill(lb, "to", 5000, function(n) return 100 - n % 7 end)
    local _, status = process
      .start(
        [[
      lb:merge_boards("from", "to", { on_progress = function(done, total) if done > total / 2 then die() end end })
    ]],
        { config = server.config }
      )
      :wait()
    assert.equal(137, status)
    assert.is_true(must(lb:count("to", { max = 99 })) > 0)
    local last
    assert.equal(5000, must(lb:merge_boards("from", "to", { on_progress = function(...) last = { ... } end })))
    assert.same({ 5000, 5000 }, last)
    assert.equal(5000, must(lb:count("to", { min = 100, max = 100 })))
  end)
end)
