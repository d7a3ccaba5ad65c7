local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
local NOON, HOUR = 1798027200, 3600

describe("a write", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)
  local function try(score, options) return must(lb:set_entry("b", "p", { score = score }, options)) end

  it("is stale unless its version is above the last, exactly and after a removal too", function()
    must(lb:create_board("b", { versions = true }))
    try(1, { version = "9007199254740993" })
    local stale = { status = "stale", period = "total", fields = { score = 1 } }
    assert.same(stale, try(2, { version = "9007199254740992", request_id = 1 }))
    assert.same({ true, false, "stale" }, { lb:remove_entry("b", "p", { version = -1 }) })
    assert.same({ { true, false, "stale" } }, must(lb:batch({ { "remove_entry", "b", "p", { version = 1 } } })))
    assert.same({ true, true }, { lb:remove_entry("b", "p", { version = "9007199254740994" }) })
    assert.equal("stale", try(3, { version = "9007199254740994" }).status)
    assert.equal("updated", try(4, { version = "9007199254740995", request_id = 1 }).status)
    fails("invalid_args", "version", lb:set_entry("b", "p", { score = 0 }, { version = 1.5 }))
    fails("unsupported", "versions = true", lb:set_entry("plain", "p", { score = 0 }, { version = 1 }))
  end)

  it("is checked for a duplicate, then a ban, then its version, then attempts", function()
    must(lb:create_board("b", { versions = true, max_attempts = 1 }))
    local function status(options) return try(1, options).status end
    assert.equal(0, try(1, { version = 5, request_id = 1 }).attempts_left)
    assert.same({ "no_attempts", "stale" }, { status({ version = 6 }), status({ version = 5 }) })
    must(lb:ban_player("b", "p"))
    assert.same({ "banned", "duplicate" }, { status({ version = 5 }), status({ version = 9, request_id = 1 }) })
    must(lb:unban_player("b", "p"))
    assert.equal(2, try(1, { version = 6, max_attempts = 4 }).attempts_left)
    fails("unsupported", "max_attempts", lb:set_entry("plain", "p", { score = 0 }, { max_attempts = 1 }))
  end)

  it("can expect an entry on a board with no further keys", function()
    assert.equal("updated", try(1, { expect = false }).status)
    assert.same({ score = 1 }, try(2, { expect = false }).fields)
    assert.equal("updated", try(2, { expect = { score = 1 } }).status)
    fails("invalid_args", { "expect", "scor" }, lb:set_entry("b", "p", { score = 0 }, { expect = { scor = 1 } }))
    fails("invalid_args", "or false", lb:set_entry("b", "p", { score = 0 }, { expect = true }))
  end)

  it("is bound by min, max and required, unlike a merge", function()
    local fields = { { name = "score", min = 1, max = 100, required = true }, { name = "level", max = 5 } }
    must(lb:create_board("b", { operator = "add", fields = fields, max_attempts = 3 }))
    assert.same(fields[1].max, support.stored_definition(lb, "b").fields[1].max)
    try(100)
    assert.equal(200, try(100).fields.score)
    fails("out_of_range", "max is 100", lb:set_entry("b", "p", { score = 101 }))
    fails("out_of_range", "min is 1", lb:set_entry("b", "p", { score = 0 }))
    fails("invalid_args", { "row 1", "required" }, lb:set_entries("b", { { player_id = 1, fields = { level = 1 } } }))
    must(lb:merge_boards("b", { name = "b", scope = "all" }))
    assert.equal(2, must(lb:set_entry({ name = "b", scope = "all" }, "p", { score = 1 })).attempts_left)
    fails("invalid_args", "less than min", lb:create_board("c", { fields = { { name = "a", min = 2, max = 1 } } }))
  end)

  for layout, more in pairs({ packed = {}, wide = { tiebreak = "earliest" } }) do
    it("past 2^53 names rounds, and with it is never refused, on a " .. layout .. " board", function()
      must(lb:create_board("b", support.merged(more, { operator = "add" })))
      try(2 ^ 53)
      fails("out_of_range", "rounds = true", lb:set_entry("b", "p", { score = 1 }))
      must(
        lb:alter_board("b", support.merged(more, { operator = "add", fields = { { name = "score", rounds = true } } }))
      )
      local total = 2 ^ 53
      for _, amount in ipairs({ 1, 3, 1e19, 12345, 1e300 }) do
        total = total + amount
        assert.equal(total, try(amount).fields.score + 0.0)
      end
      fails("out_of_range", "finite", lb:set_entry("b", "p", { score = 1.7976931348623157e308 }))
      fails("invalid_args", "rounds", lb:create_board("c", { fields = { { name = "a", bits = 8, rounds = true } } }))
    end)
  end

  it("short of qualifying is kept, expires, is merged, and is ranked once the bar is lowered", function()
    local definition = { operator = "add", qualifying = 10, period = { every = "week", keep = 1 }, max_attempts = 9 }
    must(lb:create_board("b", definition))
    write(lb, "b", "leader", 10, "p", 4, "cheat", 5)
    for _, key in ipairs(raw(server, "KEYS", "*-W*")) do
      assert.is_true(raw(server, "TTL", key) > 0, key)
    end
    must(lb:ban_player("b", "cheat"))
    assert.equal(2, must(lb:merge_boards("b", "all")))
    must(lb:alter_board("b", support.merged(definition, { qualifying = 4 })))
    assert.same({ "leader", "p" }, support.ids(lb:top_n("b", 5)))
    assert.equal(7, try(0).attempts_left)
  end)

  it("keeps its rank while a payout is half done, since qualifying cannot change then", function()
    for name, more in pairs({ plain = {}, teams = { teams = true } }) do
      must(lb:create_board(name, more))
      support.fill(lb, { name = name, scope = "g" }, name == "teams" and 1 or 3)
      must(lb:close_board(name))
      fails("handler_failed", "", lb:settle(name, function() return false end, { page_size = 2 }))
      fails("board_busy", "half done", lb:alter_board(name, support.merged(more, { qualifying = 2 })))
    end
  end)

  it("leaves no trace of an erased player's id after its ranking was cleared", function()
    must(lb:create_board("b", { idle_s = HOUR }))
    write(lb, { name = "b", scope = "g" }, "forget-me", 1)
    must(lb:clear_board({ name = "b", scope = "g" }))
    must(lb:erase_player("forget-me"))
    raw(server, "CONFIG", "SET", "rdbcompression", "no")
    for _, key in ipairs(raw(server, "KEYS", "*")) do
      assert.is_nil(raw(server, "DUMP", key):find("forget-me", 1, true), key)
    end
  end)

  it("is not idle before its period has been open for idle_s", function()
    local function removed_at(time, name)
      must(lb:set_time(time))
      return must(lb:maintain(name))
    end
    must(lb:set_time(NOON))
    must(lb:create_board("b", { idle_s = HOUR, period = "day" }))
    write(lb, { name = "b", at = NOON + 12 * HOUR }, "early", 1)
    write(lb, "cup", "seeded", 1)
    must(lb:alter_board("cup", { idle_s = HOUR, opens_at = NOON + 12 * HOUR }))
    for _, name in ipairs({ "b", "cup" }) do
      assert.same({ 0, 1 }, { removed_at(NOON + 12.5 * HOUR, name), removed_at(NOON + 13.5 * HOUR, name) })
    end
  end)

  it("becomes idle once its event is reopened, though maintain ran meanwhile", function()
    for name, period in pairs({ once = false, yearly = "year" }) do
      local definition = { idle_s = HOUR, period = period or nil, closes_at = NOON + 600 }
      must(lb:set_time(NOON))
      must(lb:create_board(name, definition))
      write(lb, name, "p", 1)
      must(lb:set_time(NOON + 5 * HOUR))
      assert.equal(0, must(lb:maintain(name)))
      assert.equal(1, support.round_trips(lb, function() must(lb:maintain(name)) end))
      must(lb:alter_board(name, support.merged(definition, { closes_at = NOON + 99 * HOUR })))
      must(lb:set_time(NOON + 7 * HOUR))
      assert.equal(1, must(lb:maintain(name)))
    end
  end)

  it("becomes idle after an opening that was brought forward", function()
    must(lb:set_time(NOON))
    write(lb, "b", "seeded", 1)
    must(lb:alter_board("b", { idle_s = HOUR, opens_at = NOON + 99 * HOUR }))
    must(lb:set_time(NOON + 2 * HOUR))
    assert.equal(0, must(lb:maintain("b")))
    must(lb:alter_board("b", { idle_s = HOUR, opens_at = NOON + 3 * HOUR }))
    must(lb:set_time(NOON + 4.5 * HOUR))
    assert.equal(1, must(lb:maintain("b")))
  end)

  it("that is idle is left alone by a backup", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:create_board("short", { idle_s = HOUR }))
    lb:set_time(NOON)
    write(lb, "short", "p", 1)
    lb:set_time(NOON + 2 * HOUR)
    assert.same({ 1, 1 }, { must(lb:export_board("short", path)), must(lb:count("short")) })
  end)

  it("with a score of 16 characters comes back from a backup", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(lb, "b", "p", 1234567890123456)
    must(lb:export_board("b", path))
    must(lb:import_board(path, { name = "copy" }))
    -- The first release wrote this for such a score.
    local file = assert(io.open(path, "r+"))
    local text = file:read("*a"):gsub("3456}", '3456},"stamp":0')
    assert(file:seek("set") and file:write(text) and file:close())
    must(lb:import_board(path, { name = "old" }))
    assert.same(
      { 1234567890123456, 1234567890123456 },
      { support.score(lb, "copy", "p"), support.score(lb, "old", "p") }
    )
  end)

  it("finds no attempts, versions or profiles after they were taken away", function()
    local definition = { max_attempts = 1, versions = true, profiles = true, idle_s = HOUR }
    must(lb:create_board("b", definition))
    try(1, { version = 5 })
    must(lb:set_profile("b", "p", { name = "Ada" }))
    must(lb:alter_board("b", {}, { drop = { "idle_s", "max_attempts", "profiles", "versions" } }))
    must(lb:alter_board("b", definition))
    assert.equal("updated", try(2, { version = 1 }).status)
    assert.is_nil(must(lb:get_entry("b", "p")).profile)
    must(lb:set_profile("b", "p", { name = "Ada" }))
    must(lb:erase_player("p"))
    must(lb:set_time(os.time() + 2 * HOUR))
    must(lb:maintain("b"))
    -- The list of boards, the root and the state.
    assert.equal(3, raw(server, "DBSIZE"))
  end)

  it("that races with idle removal is never lost #processes", function()
    must(lb:create_board("b", { operator = "add", idle_s = HOUR }))
    for requests = 0, math.huge do
      must(lb:set_time(NOON))
      write(lb, "b", "p", 1, "idle", 1)
      must(lb:set_time(NOON + HOUR + 60))
      local remover = stepped("lb:maintain('b')", { config = server.config, now = NOON + HOUR + 60 })
      local is_stalled = remover:run_to(requests)
      local score = try(1).fields.score
      assert.same({ true, 3 - score }, { remover:finish() })
      assert.same({ { "p" }, score }, { support.ids(lb:top_n("b", 5)), support.score(lb, "b", "p") })
      must(lb:remove_entry("b", "p"))
      if not is_stalled then break end
    end
  end)

  it("is not needed for idle_s after the key was set", function()
    must(lb:set_time(NOON))
    write(lb, "b", "p", 1)
    must(lb:set_time(NOON + 9 * HOUR))
    must(lb:alter_board("b", { idle_s = HOUR }))
    assert.equal(0, must(lb:maintain("b")))
    assert.equal(1, support.round_trips(lb, function() must(lb:maintain("b")) end))
    must(lb:set_time(NOON + 10 * HOUR + 60))
    assert.equal(1, must(lb:maintain("b")))
  end)
end)

describe("a profile", function()
  local lb
  support.with_redis(function(proxy)
    lb = proxy
    must(lb:create_board("b", { profiles = true }))
    write(lb, "b", "p", 1)
  end)
  local function profile() return must(lb:get_entry("b", "p")).profile end

  it("keeps the keys that a change does not give, exactly, in one round trip", function()
    local first = { name = "Ada", avatar = { id = 2 ^ 53 - 1, tags = { "新\n" } }, ratio = 0.1 + 0.2 }
    must(lb:set_profile("b", "p", first))
    assert.same(first, must(lb:top_n("b", 1, { cached = true }))[1].profile)
    assert.equal(1, support.round_trips(lb, function() must(lb:set_profile("b", "p", { name = "Bo" })) end))
    assert.same(support.merged(first, { name = "Bo" }), must(lb:top_n("b", 1, { cached = true }))[1].profile)
    must(must(lb.async.set_profile("b", "p", { level = 2 }, { replace = true })):wait())
    assert.same({ level = 2 }, profile())
    must(lb:batch({ { "set_profile", "b", "p" } }))
    assert.is_nil(profile())
  end)

  it("has the limits of data", function()
    must(lb:set_profile("b", "p", { a = ("x"):rep(16384 - #'{"a":""}') }))
    fails("invalid_args", "16384", lb:set_profile("b", "p", { b = 1 }))
    assert.is_nil(profile().b)
    fails("invalid_args", "named keys", lb:set_profile("b", "p", { "Ada" }))
    fails("unsupported", "profiles = true", lb:set_profile("plain", "p", { a = 1 }))
  end)

  it("comes with every entry of a long list, however large", function()
    support.fill(lb, "b", 200)
    for n = 1, 200 do
      must(lb:set_profile("b", "p" .. n, { n = n, text = ("x"):rep(12000) }))
    end
    for _, entries in ipairs({ must(lb:top_n("b", 200)), must(lb:among("b", support.ids(lb:top_n("b", 200)))) }) do
      assert.equal(200, #entries)
      for _, entry in ipairs(entries) do
        assert.equal(entry.fields.score, entry.profile.n)
      end
    end
  end)
end)

support.on_each_deployment("eight processes #processes", function(world)
  it("send one player's versions in shuffled order, and the newest stands", function()
    must(world.lb:create_board("b", { versions = true }))
    process.finish_all(process.start_many(
      8,
      [[
      for n = 0, 99 do
        local version = (n * 37 + given.worker * 11) % 100 * 8 + given.worker
        local result = must(lb:set_entry("b", "p", { score = version }, { version = version }))
        assert(result.status == "stale" and result.fields.score > version or result.fields.score == version)
      end]],
      { config = world.config }
    ))
    assert.equal(800, support.score(world.lb, "b", "p"))
  end)

  it("race for players' last attempts through cut connections, and one gets each", function()
    must(world.lb:create_board("b", { operator = "add", max_attempts = 2 }))
    support.fill(world.lb, "b", 100, function() return 0 end)
    local racers = process.start_many(
      8,
      [[
      for n = 1, 100 do
        local ok, result
        repeat
          ok, result = lb:set_entry("b", "p" .. n, { score = 1 }, { request_id = given.worker })
          assert(ok or result.retryable, tostring(result))
        until ok
        assert(result.attempts_left == 0)
        if result.status ~= "no_attempts" then print(n) end
      end]],
      { config = world.config }
    )
    for _ = 1, 100 do
      for _, server in ipairs(faults.masters(world.servers)) do
        raw(server, "CLIENT", "KILL", "TYPE", "normal")
      end
    end
    local _, winners = table.concat(process.finish_all(racers), "\n"):gsub("%d+", "")
    assert.same({ 100, 100 }, { winners, must(support.open(world.config):count("b", { min = 1, max = 1 })) })
  end)
end)
