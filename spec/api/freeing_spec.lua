-- What is meant to go does go: after a crash, and when Redis is full.
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stored = require("spec.support.stored")
local support = require("spec.support")

local must, raw, write = support.must, support.raw, support.write
local NOON, DAY = 4102920000, 86400

support.on_each_deployment("tidying", function(world)
  local function holders_of(text)
    local found = {}
    for _, key in ipairs(stored.keys(world.servers, "b")) do
      for member in pairs((stored.members(key.server, key.name))) do
        if member:find(text, 1, true) then found[#found + 1] = key.label end
      end
    end
    return found
  end

  for cleaner, clean in pairs({
    maintain = function(lb) return lb:maintain() end,
    erase_player = function(lb) return lb:erase_player("gone") end,
  }) do
    it(cleaner .. " leaves nothing of an import that was killed #processes", function()
      local lb, path = world.lb, os.tmpname()
      finally(function() os.remove(path) end)
      must(lb:create_board("source", { shards = 2 }))
      must(lb:set_entry("source", "gone", { score = 1 }, { data = "private" }))
      support.fill(lb, "source", 3000)
      must(lb:export_board("source", path))
      must(lb:delete_board("source"))
      local code = "lb:import_board(given.path, { name = 'b', on_progress = function(n) return n > 0 and die() end })"
      process.start(code, { config = world.config, path = path }):wait()
      assert.is_true(#holders_of("gone") > 0)
      faults.expire_leases(world.servers)
      must(clean(lb))
      assert.same({ {}, {} }, { stored.keys(world.servers, "b"), (must(lb:list_boards())) })
    end)
  end

  it("maintain forgets the request ids of an erased player once they have lapsed, and not before", function()
    local lb, rows = world.lb, {}
    must(lb:create_board("b", { operator = "add", shards = 2 }))
    for n = 1, 5000 do
      rows[n] = { player_id = "gone", fields = { score = 1 }, request_id = n }
    end
    must(lb:set_entries("b", rows))
    must(lb:erase_player("gone"))
    must(lb:maintain())
    assert.equal("duplicate", must(lb:set_entry("b", "gone", { score = 1 }, { request_id = 1 })).status)
    faults.expire_request_ids(world.servers)
    must(lb:maintain())
    assert.same({}, holders_of("gone"))
  end)

  it("delete_board leaves nothing of a board with more periods than one step removes", function()
    local lb = world.lb
    must(lb:create_board("b", { period = "day", teams = true }))
    for day = 1, 300 do
      must(lb:set_time(NOON + day * DAY))
      write(lb, { name = "b", scope = "red" }, "gone", 1)
    end
    assert.is_true(#faults.keys(world.servers, "*:b:*:0:*") > 300)
    must(lb:delete_board("b"))
    assert.same({}, faults.keys(world.servers, "*:b:*:0:*"))
  end)

  it("maintain removes the expired seats of a league whose groups were cleared", function()
    local lb, league = world.lb, { tiers = { "low", "high" }, size = 2, promote = 1 }
    must(lb:set_time(NOON))
    must(lb:create_board("b", { period = { every = "day", keep = 0 }, league = league }))
    write(lb, "b", "ada", 1)
    must(lb:clear_board({ name = "b", player = "ada" }))
    must(lb:set_time(NOON + 2 * DAY))
    assert.equal(1, #faults.keys(world.servers, "*:seats:*"))
    must(lb:maintain("b"))
    assert.same({}, faults.keys(world.servers, "*:seats:*"))
  end)
end)

describe("a full Redis", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(NOON))
  end)
  after_each(function() raw(server, "CONFIG", "SET", "maxmemory", 0) end)

  local function fill_up() raw(server, "CONFIG", "SET", "maxmemory", 1) end

  local LEAGUE = { tiers = { "low", "high" }, size = 5, promote = 1 }
  for kind, definition in pairs({
    daily = { period = "day" },
    span = { operator = "add", period = { every = "day", span = 3 } },
    nightly = { snapshots = { every = "day" } },
    journal = { journal_s = DAY, profiles = true },
    event = { versions = true, max_attempts = 9, qualifying = 2, idle_s = 9 * DAY, ranking = "dense" },
    teams = { teams = { top = 2 }, journal_s = DAY, tiebreak = "earliest" },
    league = { period = "day", league = LEAGUE },
    sharded = { shards = 3, journal_s = DAY, snapshots = true },
  }) do
    it("lets a " .. kind .. " board remove, erase, clear and delete", function()
      local board = { name = "b", scope = definition.teams and "red" or nil }
      must(lb:create_board("b", definition))
      support.fill(lb, board, 5, nil, nil, { version = definition.versions and 1 })
      if definition.profiles then must(lb:set_profile("b", "p3", { name = "Ada" })) end
      if definition.snapshots == true then must(lb:take_snapshot("b", "then")) end
      fill_up()
      assert.is_true(must(lb:remove_entry(board, "p2", { version = definition.versions and 5 or nil })))
      must(lb:erase_player("p3"))
      must(lb:erase_player("stranger"))
      assert.same({}, must(lb:find_player("p3")))
      must(lb:set_data("b", "p4", nil))
      must(lb:maintain())
      must(lb:clear_board(definition.league and { name = "b", player = "p1" } or board))
      must(lb:delete_board("b"))
      assert.same({}, faults.remains({ server }))
    end)
  end

  it("lets maintain free a journal and idle entries", function()
    must(lb:create_board("journal", { journal_s = DAY }))
    must(lb:create_board("idle", { idle_s = DAY, journal_s = 9 * DAY }))
    write(lb, "journal", "p", 1, "p", 2)
    write(lb, "idle", "p", 1)
    must(lb:set_time(NOON + 3 * DAY))
    fill_up()
    assert.equal(3, must(lb:maintain()))
    assert.same({ {}, 0 }, { must(lb:history("journal", "p")), (must(lb:count("idle"))) })
  end)

  it("lets maintain free memory before it fails on a snapshot, and says why", function()
    must(lb:create_board("b", { journal_s = DAY, snapshots = { every = "day" } }))
    write(lb, "b", "p", 1, "q", 2)
    must(lb:set_time(NOON + 3 * DAY))
    fill_up()
    support.fails("lb_query_failed", "OOM", lb:maintain("b"))
    assert.same({}, must(lb:history("b", "p")))
    support.fails("lb_query_failed", { "snapshot", "OOM" }, lb:clear_board("b"))
    must(lb:erase_player("p"))
  end)
end)
