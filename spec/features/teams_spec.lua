local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local fails, must, raw, write = support.fails, support.must, support.raw, support.write
local TEAMS, WEDNESDAY, DAY = { name = "b", teams = true }, 1798027200, 86400
local MAX = "9223372036854775807"

local function team(scope) return { name = "b", scope = scope } end

local function totals(lb, board)
  local listed = {}
  for index, entry in ipairs(must(lb:top_n(board or TEAMS, 100))) do
    listed[index] = entry.player_id .. "=" .. tostring(entry.fields.score):gsub("LL$", "")
  end
  return table.concat(listed, " ")
end

describe("teams", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:set_time(WEDNESDAY))
  end)
  local function create(more)
    local definition = support.merged({ teams = true, operator = "add" }, more or {})
    must(lb:create_board("b", definition))
  end

  it("are written, and read, in one round trip", function()
    create({ teams = { top = 2 }, period = { every = "week", keep = 1 } })
    assert.equal(1, support.round_trips(lb, function() write(lb, team("red"), "a", 1) end))
    write(lb, team("red"), "b", 2, "c", 4)
    assert.equal(1, support.round_trips(lb, function() assert.equal("red=6", totals(lb)) end))
    for _, key in ipairs(raw(server, "KEYS", "*:team_*")) do
      assert.is_true(raw(server, "TTL", key) > 0, key)
    end
  end)

  it("lose a cheater's points with a ban, and their rank with the last member", function()
    create()
    write(lb, team("red"), "cheat", 1000000)
    write(lb, team("blue"), "a", 5, "cheat", 7)
    must(lb:ban_player("b", "cheat"))
    assert.equal("blue=5", totals(lb))
    must(lb:unban_player("b", "cheat"))
    assert.equal("red=1000000 blue=12", totals(lb))
    must(lb:erase_player("cheat"))
    must(lb:remove_entry(team("blue"), "a"))
    assert.same({}, raw(server, "KEYS", "*:team_*"))
  end)

  it("count a match once if it is retried after a move", function()
    create()
    must(lb:set_entry(team("red"), "a", { score = 9 }, { request_id = "match" }))
    assert.is_true(must(lb:move_entry(team("red"), "a", "blue")))
    assert.equal("duplicate", must(lb:set_entry(team("blue"), "a", { score = 9 }, { request_id = "match" })).status)
    assert.equal("blue=9", totals(lb))
  end)

  it("refuse what is no whole number from 0 up, and an entry with no team", function()
    create({ fields = { { name = "score", type = "number" } } })
    write(lb, team("red"), "a", 3)
    for _, score in ipairs({ 0.5, -4, 2 ^ 63 }) do
      fails("out_of_range", "does not fit", lb:set_entry(team("red"), "a", { score = score }))
    end
    fails("out_of_range", "from 0", lb:set_entry(team("red"), "a", { score = -1 }, { operator = "set" }))
    fails("invalid_args", "team as the scope", lb:set_entry("b", "a", { score = 1 }))
    fails("invalid_args", "256 bytes", lb:set_entry(team(("x"):rep(257)), "a", { score = 1 }))
    fails("invalid_args", "256 bytes", lb:move_entry(team("red"), "a", ("x"):rep(257)))
    fails("invalid_args", "follows from the members", lb:set_entry(TEAMS, "red", { score = 1 }))
    fails("invalid_args", "follows from the members", lb:clear_board(TEAMS))
    fails("invalid_args", "team as the scope", lb:clear_board("b"))
    fails("invalid_args", "no teams", lb:top_n({ name = "plain", teams = true }, 1))
    assert.equal("red=3", totals(lb))
  end)

  it("have exact totals up to 2^63 - 1, for which hidden members count", function()
    create({ fields = { { name = "score", type = "int64" } }, teams = { top = 1 } })
    write(lb, team("red"), "a", "9223372036854775800", "b", 7)
    write(lb, team("blue"), "c", 1)
    must(lb:ban_player("b", "a"))
    fails("out_of_range", { '"red"', MAX }, lb:set_entry(team("red"), "new", { score = 1 }))
    fails("out_of_range", { '"red"', MAX }, lb:move_entry(team("blue"), "c", "red"))
    local rows = { { player_id = "b", fields = { score = -1 } }, { player_id = "c", fields = { score = 2 } } }
    assert.same({ 2 }, fails("out_of_range", MAX, lb:set_entries(team("red"), rows)).rows)
    must(lb:unban_player("b", "a"))
    must(
      lb:alter_board(
        "b",
        { fields = { { name = "score", type = "int64" } }, teams = true },
        { drop = { "operator", "teams.top" } }
      )
    )
    assert.equal("red=9223372036854775806 blue=1", totals(lb))
  end)

  for reason, definition in pairs({
    ["shards"] = { shards = 2 },
    ["max_entries"] = { max_entries = 5 },
    ["descending"] = { sort = "asc" },
    ["ladder"] = { ladder = true },
    ["snapshots.top"] = { snapshots = { top = 5 } },
  }) do
    it(
      "are refused with the reason: " .. reason,
      function() fails("unsupported", reason, lb:create_board("b", support.merged(definition, { teams = true }))) end
    )
  end

  it(
    "have a top of 1 to 100",
    function() fails("invalid_args", { "teams.top", "100" }, lb:create_board("b", { teams = { top = 101 } })) end
  )

  it("can be added to a board that has guilds as scopes, and stay", function()
    must(lb:create_board("b", { operator = "add" }))
    must(lb:set_entry(team("red"), "a", { score = 9 }, { request_id = "match" }))
    write(lb, team("red"), "b", 2, "cheat", 50)
    write(lb, "b", "alone", 1)
    must(lb:ban_player("b", "cheat"))
    fails("invalid_args", { '"alone"', "team as the scope" }, lb:alter_board("b", { operator = "add", teams = true }))
    assert.is_true(must(lb:move_entry("b", "alone", "blue")))
    must(lb:alter_board("b", { operator = "add", teams = true }))
    assert.equal("duplicate", must(lb:set_entry(team("blue"), "a", { score = 9 }, { request_id = "match" })).status)
    assert.equal("red=11 blue=1", totals(lb))
    must(lb:unban_player("b", "cheat"))
    assert.equal("red=61 blue=1", totals(lb))
    fails("unsupported", "take the teams", lb:alter_board("b", { operator = "add" }))
  end)

  it("follow a merge, and can be merged into a plain board", function()
    create()
    write(lb, "old", "a", 3, "b", 4)
    write(lb, team("red"), "a", 1)
    must(lb:merge_boards("old", team("red")))
    must(lb:merge_boards("old", team("blue")))
    assert.equal("red=8 blue=7", totals(lb))
    must(lb:merge_boards(TEAMS, "hall"))
    assert.equal("red=8 blue=7", totals(lb, "hall"))
  end)

  it("are cached apart from the ranking that has no scope", function()
    create()
    write(lb, team("red"), "a", 1)
    assert.same({}, must(lb:top_n("b", 5, { cached = true })))
    assert.same({ "red" }, support.ids(lb:top_n(TEAMS, 5, { cached = true })))
  end)

  it("keep the ranks that they had when the payout began, through a ban and a rebuild", function()
    create({ period = "day" })
    write(lb, team("blue"), "a", 5, "cheat", 50)
    write(lb, team("red"), "b", 9)
    must(lb:set_time(WEDNESDAY + DAY))
    local paid = {}
    local function pay(entries, about)
      paid[about.scope] = ("%d %d %s"):format(about.team_rank, about.team_total, entries[1].player_id)
    end
    fails("handler_failed", "later", lb:settle("b", function() error("later") end))
    must(lb:ban_player("b", "cheat"))
    must(lb:alter_board("b", { period = "day", teams = { top = 1 } }, { drop = { "operator" } }))
    assert.equal(2, must(lb:settle("b", pay)))
    assert.same({ blue = "1 55 a", red = "2 9 b" }, paid)
  end)

  it("are ranked anew after a backup that began before their payout #processes", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    for requests = 0, math.huge do
      must(lb:delete_board("b"))
      create()
      write(lb, team("red"), "a", 1)
      local exporter = stepped("lb:export_board('b', given.path)", { config = server.config, path = path })
      local is_stalled = exporter:run_to(requests)
      must(lb:close_board("b"))
      fails("handler_failed", "later", lb:settle("b", function() error("later") end))
      must(exporter:finish())
      must(lb:delete_board("b", { unpaid = "drop" }))
      must(lb:import_board(path))
      local is_open = lb:set_entry(team("blue"), "b", { score = 2 })
      must(lb:close_board("b"))
      local ranks = {}
      must(lb:settle("b", function(_, about) ranks[about.scope] = about.team_rank end))
      assert.same(is_open and { blue = 1, red = 2 } or { red = 1 }, ranks)
      if not is_stalled then break end
    end
  end)

  it("get no rank twice if a ban comes while their ranks are being fixed #processes", function()
    create()
    local calls = {}
    for n = 1, 600 do
      calls[n] = { "set_entry", team(n), "p" .. n, { score = n } }
    end
    must(lb:batch(calls))
    must(lb:close_board("b"))
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    local payer = stepped(
      [[lb:settle("b", function(_, about)
        local file = io.open(given.path, "a")
        file:write(about.team_rank + about.team_total, "\n")
        file:close()
      end)]],
      { config = server.config, path = path }
    )
    payer:run_until(function() return #raw(server, "KEYS", "*:team_results:*") > 0 end)
    must(lb:ban_player("b", "p600"))
    assert.same({ true, 599 }, { payer:finish() })
    assert.equal(("600\n"):rep(599), process.read_file(path))
  end)
end)

describe("move_entry", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("takes a hidden entry along, and lets the target expire", function()
    must(lb:create_board("b", { period = { every = "week", keep = 1 } }))
    must(lb:set_entry(team("red"), "a", { score = 3 }, { data = "x" }))
    must(lb:ban_player("b", "a"))
    assert.is_true(must(lb:move_entry(team("red"), "a", "blue")))
    for _, key in ipairs(raw(server, "KEYS", "*:blue")) do
      assert.is_true(raw(server, "TTL", key) > 0, key)
    end
    must(lb:unban_player("b", "a"))
    assert.same({ "x", 0 }, { must(lb:get_entry(team("blue"), "a")).data, must(lb:count(team("red"))) })
  end)

  it("moves what a write has added since it looked #processes", function()
    must(lb:create_board("b", { operator = "add" }))
    write(lb, team("red"), "a", 1)
    write(lb, team("blue"), "a", 10)
    for requests = 0, math.huge do
      local mover = stepped("lb:move_entry({ name = 'b', scope = 'red' }, 'a', 'blue')", { config = server.config })
      local is_stalled = mover:run_to(requests)
      write(lb, team("red"), "a", 1)
      must(mover:finish())
      assert.equal(12 + requests, support.score(lb, team("blue"), "a") + (support.score(lb, team("red"), "a") or 0))
      if not is_stalled then break end
    end
  end)

  it("is in a backup once, whenever it comes during the export #processes", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    for _, scope in ipairs({ "a", "z" }) do
      support.fill(lb, team(scope), 1100)
    end
    write(lb, team("a"), "down", 0)
    write(lb, team("z"), "up", 0)
    for requests = 0, math.huge do
      local exporter = stepped("lb:export_board('b', given.path)", { config = server.config, path = path })
      local is_stalled = exporter:run_to(requests)
      for id, to in pairs({ down = requests % 2 == 0, up = requests % 2 == 1 }) do
        assert.is_true(must(lb:move_entry(team(to and "a" or "z"), id, to and "z" or "a")))
      end
      assert.same({ true, 2202 }, { exporter:finish() })
      assert.equal(2202, must(lb:import_board(path, { name = "copy" })))
      local function found(scope) return support.ids(lb:among({ name = "copy", scope = scope }, { "up", "down" })) end
      assert.same({ up = true, down = true }, { [found("a")[1]] = true, [found("z")[1]] = true })
      must(lb:delete_board("copy"))
      if not is_stalled then break end
    end
  end)

  it("takes no entry past an erasure #processes", function()
    for requests = 0, math.huge do
      write(lb, team("red"), "a", 1)
      local eraser = stepped("lb:erase_player('a')", { config = server.config })
      local is_stalled = eraser:run_to(requests)
      must(lb:move_entry(team("red"), "a", "blue"))
      must(eraser:finish())
      assert.same({}, must(lb:list_scopes("b")))
      if not is_stalled then break end
    end
  end)

  it("says what is wrong", function()
    write(lb, team("red"), "a", 1, "b", 1)
    must(lb:move_entry(team("red"), "b", "blue", { request_id = 1 }))
    assert.is_false(must(lb:move_entry({ name = "absent", scope = 1 }, "a", 2)))
    fails("invalid_args", "to_scope", lb:move_entry(team("red"), "a"))
    must(lb:close_board("b"))
    fails("period_closed", "closed", lb:move_entry(team("red"), "a", "blue"))
    assert.is_true(must(lb:move_entry(team("red"), "b", "blue", { request_id = 1 })))
  end)
end)

-- Returns how many teams it saw, or the first whose total is wrong.
local CHECK_TOTALS = [[
local stem, seen = KEYS[1]:match("(.*)state$"), 0
for scope = 1, 4 do
  local members, sum = redis.call("ZREVRANGE", stem .. "ranks:total:" .. scope, 0, ARGV[1] - 1, "WITHSCORES"), 0
  for at = 2, #members, 2 do sum = sum + members[at] end
  local total = redis.call("HGET", stem .. "team_positions:total", scope)
  if (total and struct.unpack(">I4", total, 5)) ~= (#members > 0 and sum) then return "team " .. scope end
  if total and not redis.call("ZSCORE", stem .. "team_ranks:total", total .. scope) then return "rank " .. scope end
  seen = seen + (total and 1 or 0)
end
return redis.call("ZCARD", stem .. "team_ranks:total") == seen and seen or "a stray team"]]

support.on_each_deployment("eight processes that change members at random #processes", function(world)
  for _, top in ipairs({ 3, 100 }) do
    it("keep each total the sum of the best " .. top, function()
      must(world.lb:create_board("b", { operator = "add", teams = top < 100 and { top = top } or true }))
      local workers = process.start_many(
        8,
        [[
        math.randomseed(given.worker)
        for _ = 1, 400 do
          local team, id, choice = { name = "b", scope = math.random(4) }, math.random(12), math.random(20)
          if choice <= 10 then must(lb:set_entry(team, id, { score = math.random(0, 99) }))
          elseif choice <= 13 then must(lb:move_entry(team, id, math.random(4)))
          elseif choice <= 15 then must(lb:remove_entry(team, id))
          elseif choice == 16 then must(lb:ban_player("b", id))
          elseif choice <= 19 then must(lb:unban_player("b", id))
          else must(lb:erase_player(id, { boards = { "b" } })) end
        end]],
        { config = world.config }
      )
      local most_seen = 0
      local function check()
        for _, server in ipairs(faults.masters(world.servers)) do
          for _, state in ipairs(raw(server, "KEYS", "*:state")) do
            local seen = raw(server, "EVAL", CHECK_TOTALS, 1, state, top)
            assert.equal("number", type(seen), seen)
            most_seen = math.max(most_seen, seen)
          end
        end
      end
      for _ = 1, 300 do
        check()
      end
      process.finish_all(workers)
      check()
      assert.is_true(most_seen > 0)
    end)
  end
end)
