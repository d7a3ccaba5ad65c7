local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")

local fails, must = support.fails, support.must

describe("the module", function()
  it(
    "adds itself to the global shield and keeps what is there",
    function()
      assert.equal(
        "kept kept true",
        process.run([[
      shield = { sleep = "kept", leaderboard = { other = "kept" } }
      local redis = require("shield.leaderboard.redis")
      io.write(shield.sleep, " ", shield.leaderboard.other, " ", tostring(shield.leaderboard.redis == redis))]])
      )
    end
  )

  it(
    "loads under a strict _G",
    function()
      assert.equal(
        "function",
        process.run([[
      setmetatable(_G, { __index = function(_, name) error("read " .. name) end, __newindex = error })
      require("shield.leaderboard.redis")
      print(type(shield.leaderboard.redis.configure))]])
      )
    end
  )
end)

describe("every method", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("works with a colon and with a dot, and a typo is no method", function()
    must(lb.set_entry("b", "p", { score = 1 }))
    assert.same({ true, 1 }, { lb.get_rank("b", "p") })
    assert.same({ true, 1 }, { lb:get_rank("b", "p") })
    assert.is_nil(lb.get_rnak)
  end)

  it("fails with a code, a message and two flags, as text too", function()
    local _, err = lb:top_n("b", 0)
    assert.same({ code = "invalid_args", message = err.message, retryable = false, maybe_applied = false }, err)
    assert.equal("invalid_args: " .. err.message, tostring(err))
    assert.equal("failed: " .. tostring(err), "failed: " .. err)
  end)

  it("leaves its arguments alone and gives results away", function()
    local definition, rows = { fields = { "score" } }, { { player_id = 1, fields = { score = true } } }
    must(lb:create_board("b", definition))
    must(lb:set_entries("b", rows))
    assert.same({ { fields = { "score" } }, { { player_id = 1, fields = { score = true } } } }, { definition, rows })
    must(lb:top_n("b", 1, { cached = true }))[1].fields.score = 99
    assert.equal(1, must(lb:top_n("b", 1, { cached = true }))[1].fields.score)
  end)

  it("names an unknown option and the valid ones", function()
    fails("invalid_args", { "oprator", "operator, data" }, lb:set_entry("b", "p", { score = 0 }, { oprator = "add" }))
    fails(
      "invalid_args",
      { "sum", "set, update, best, add" },
      lb:set_entry("b", "p", { score = 0 }, { operator = "sum" })
    )
    fails("invalid_args", { "scop", "scope" }, lb:top_n({ name = "b", scop = 1 }, 1))
    fails("invalid_args", "no options", lb:get_band("b", "p", { cached = true }))
    fails("invalid_args", "every period and scope", lb:delete_board({ name = "b", scope = 1 }))
  end)

  it("says where a misplaced table belongs", function()
    fails("invalid_args", "in the options", lb:set_entry("b", "p", { score = 1, data = {} }))
    fails("invalid_args", "table of its own", lb:create_board("b", { fields = { name = "score" } }))
    fails("invalid_config", "plugins.instances", require("shield.leaderboard.redis").configure({ port = 7000 }))
  end)

  it("refuses a wrapper whose fields it would read as zeros", function()
    fails("invalid_args", "metatable", lb:set_entry("b", "p", setmetatable({}, { __index = { score = 5 } })))
    must(lb:set_entry("b", "p", setmetatable({ score = 5 }, { __index = { method = print } })))
  end)

  it("refuses more than 10,000 of anything without a round trip", function()
    local many, half = {}, {}
    for n = 1, 10001 do
      many[n], half[math.ceil(n / 2)] = n, n
    end
    assert.equal(
      0,
      support.round_trips(lb, function()
        fails("invalid_args", "10000", lb:top_n("b", 10001))
        fails("invalid_args", "10000", lb:range("b", 1, 10001))
        fails("invalid_args", "10000", lb:among("b", many))
        fails("invalid_args", "10000", lb:set_entries("b", many))
        fails("invalid_args", "10000", lb:batch(many))
        fails("invalid_args", "10000", lb:batch({ { "among", "b", half }, { "among", "b", half } }))
      end)
    )
  end)

  local cycle = {}
  cycle.fields, cycle[1], cycle.name = cycle, cycle, cycle
  local hostile = setmetatable(
    { 1 },
    { __index = error, __len = error, __pairs = error, __tostring = error, __eq = error }
  )
  local odd = {
    false,
    true,
    0,
    -1,
    1.5,
    2 ^ 53,
    2 ^ 63,
    -2 ^ 63,
    0 / 0,
    math.huge,
    "",
    "\0",
    "\255\254",
    "%s%n",
    ("x"):rep(100000),
    {},
    { {} },
    { [0] = 1 },
    { [2 ^ 40] = 1 },
    { [{}] = {} },
    cycle,
    hostile,
    function() error() end,
    coroutine.create(function() end),
    io.stdout,
    math.maxinteger or 1,
    math.mininteger or 1,
  }
  local function handler() end

  local function vary(holder, try)
    for key, original in pairs(support.merged(holder)) do
      for index = 0, #odd do
        holder[key] = odd[index]
        try()
      end
      holder[key] = original
      if type(original) == "table" then vary(original, try) end
    end
  end

  -- Puts each odd value in each place of the arguments in turn. Returns how many calls that made.
  local function try_odd_values(method, arguments)
    local compat, tried = support.open(server.config, { compat = "shield" }), 0
    vary(arguments, function()
      for _, proxy in ipairs({ lb, lb.async, compat }) do
        local ok, err = proxy[method](proxy, support.unpack(arguments, 1, 4))
        if ok ~= true and (ok ~= false or type(err.code) ~= "string" or err.message:find("internal error")) then
          error(method .. ": " .. tostring(ok) .. " " .. tostring(err))
        end
        tried = tried + 1
      end
    end)
    local _, err = lb:flush()
    assert.falsy(tostring(err):find("internal error"))
    return tried
  end

  it("answers or refuses any value in any argument, and never raises", function()
    local board = { name = "b", scope = "s", period = "current" }
    local valid = {
      create_board = {
        "c",
        {
          fields = { { name = "a", bits = 4, order = "asc" } },
          shards = 2,
          period = { every = { days = 2, from = "2026-01-05" }, time_zone = "UTC", reset_at = "05:00", keep = 1 },
        },
      },
      alter_board = { "b", { max_entries = 5, spare_factor = 2 }, { on_progress = handler } },
      set_entry = { board, "p", { score = 1 }, { operator = "best", data = { 1 }, request_id = 1, with_rank = true } },
      set_entries = {
        "b",
        { { player_id = "p", fields = { score = 1 }, data = 1, request_id = 1 } },
        { operator = "set" },
      },
      batch = { { { "get_rank", "b", "p" } } },
      remove_entry = { "b", "q" },
      set_data = { "b", "p", 1 },
      get_entry = { { name = "b", at = 5 }, "p" },
      get_rank = { "b", "p", { cached = true } },
      top_n = { "b", 1, {} },
      range = { "b", 1, 2 },
      page = { "b", { limit = 1, cursor = "00" } },
      around = { "b", "p", 3 },
      among = { "b", { "p" } },
      count = { "b", { min = 0, max = 1 } },
      percentile = { "b", "p" },
      rank_for_fields = { "b", { score = 1 } },
      estimate_rank = { "b", "q", { score = 1 }, 10 },
      get_period = { "b" },
      list_periods = { "b" },
      list_scopes = { "b" },
      merge_boards = { "b", "m", { operator = "set", map_id = tostring, merge_id = 1, on_progress = handler } },
      close_board = { "m" },
      settle = { "m", handler, { top = 1, page_size = 1, delay_s = 0, lease_ms = 1 } },
      ban_player = { "b", "q" },
      unban_player = { "b", "q" },
      is_banned = { "b", "q" },
      erase_player = { "q", { boards = { "b" } } },
      describe_board = { "b" },
      clear_board = { "c" },
      delete_board = { "c" },
      set_time = { 1 },
      flush = { 100 },
    }
    local tried = 0
    for method, arguments in pairs(valid) do
      tried = tried + try_odd_values(method, arguments)
    end
    assert.is_true(tried > 8000)

    local ticket = must(lb.async:ping())
    must(ticket:wait())
    for _, value in ipairs(odd) do
      assert.is_false((redis.configure(value)))
      assert.is_boolean((ticket:wait(value)))
      assert.equal((ticket:wait(value)), (ticket.wait(value)))
      assert.is_true(ticket.ready(value))
      assert.equal(type(value) == "function", redis(server.config):yielding(value) ~= false)
      local proxy, refusal = redis(value)
      assert.truthy(proxy or refusal.code)
    end
  end)

  it("does so for the methods, options and definition keys of the features too", function()
    local path = process.write_file("uid;score\np;1")
    finally(function() os.remove(path) end)
    local schedule = { every = "week", at = "21:00", time_zone = "UTC", week_start = "sunday" }
    local event = {
      fields = { { name = "score", min = 0, max = 99, required = true, rounds = true } },
      snapshots = support.merged(schedule, { pay = true, keep = 1, top = 9 }),
      bands = { { name = "a", top = 1 }, { name = "b", percent = 5 }, { name = "c", value = 1 } },
      opens_at = 1,
      closes_at = 2 ^ 32,
      qualifying = 1,
      max_attempts = 1000,
      versions = true,
      idle_s = 3600,
      profiles = true,
      journal_s = 3600,
    }
    local tiers = { "low", { name = "high", promote = 0, demote = 1 } }
    local league = { tiers = tiers, size = 5, promote = 1, demote = 1, overflow = 1, idle_drop = 1 }
    local conditions = { version = 1, expect = { score = 1 }, max_attempts = 1000, overtaken = 1 }
    for _, call in ipairs({
      { "create_board", { "event", event } },
      { "create_board", { "ladder", { ladder = true } } },
      { "create_board", { "league", { period = "year", league = league } } },
      { "create_board", { "teams", { teams = { top = 2 } } } },
      { "create_board", { "span", { period = { every = "day", span = 2, open_s = 60 } } } },
      { "import_csv", { "event", path, { id_column = "uid", delimiter = ";", encoding = "gbk", import_id = 1 } } },
      { "set_entry", { "event", "p", { score = 2 }, conditions } },
      { "set_profile", { "event", "p", { name = "Ada" }, { replace = true } } },
      { "take_snapshot", { "event", "s", { pay = true } } },
      { "list_snapshots", { "event" } },
      { "top_n", { { name = "event", snapshot = "s" }, 1, { compare_to = { snapshot = "s" } } } },
      { "get_rank", { "event", "p", { tolerance = 0.05 } } },
      { "get_band", { "event", "p" } },
      { "sample", { "event", { first = 1, last = 2, n = 1, exclude = { "q" } } } },
      { "list_unsettled", { "event" } },
      { "settle", { "event", handler, { snapshots = true } } },
      { "maintain", { "event" } },
      { "find_player", { "p", { boards = { "event" } } } },
      { "list_bans", { "event", { limit = 1 } } },
      { "correct_entry", { "event", "p", { score = 3 } } },
      { "history", { "event", "p", { limit = 1 } } },
      { "revert_player", { "event", "p", os.time() + 60 } },
      { "remove_entry", { "event", "p", { version = 2 } } },
      { "join_ladder", { "ladder", "p", { data = { 1 } } } },
      { "swap_places", { "ladder", "q", "p", { request_id = 1, expect_loser_rank = 1 } } },
      { "set_tier", { "league", "p", "high" } },
      { "set_entry", { "league", "p", { score = 1 }, { bracket = "eu" } } },
      { "get_league", { "league", "p" } },
      { "count", { { name = "league", player = "p" } } },
      { "set_entry", { { name = "teams", scope = "red" }, "p", { score = 1 } } },
      { "move_entry", { { name = "teams", scope = "red" }, "p", "blue", { request_id = 1 } } },
      { "count", { { name = "teams", teams = true } } },
    }) do
      local method, arguments = call[1], call[2]
      must(lb[method](lb, support.unpack(arguments)))
      try_odd_values(method, arguments)
      -- An odd definition may have replaced a board that was still empty.
      if method == "create_board" then must(lb:create_board(support.unpack(arguments))) end
    end
  end)
end)
