local faults = require("spec.support.faults")
local process = require("spec.support.process")
local stepped = require("spec.support.stepped")
local support = require("spec.support")

local must, fails, write, ids, score = support.must, support.fails, support.write, support.ids, support.score
local ALL, NOON, DAY = { all = true }, 1798027200, 86400

local function tell_apart(id, realm) return realm .. "/" .. id end

support.on_each_deployment("a whole merge", function(world)
  local lb, s1, s2, s3
  before_each(function()
    lb = world.lb
    s1, s2, s3 = lb:realm("s1"), lb:realm("s2"), lb:realm("s3")
    must(lb:set_time(NOON))
  end)

  local function create(name, definition, realms)
    for _, realm in ipairs(realms or { s1, s2 }) do
      must(realm:create_board(name, definition))
    end
  end
  local function merge(options) return lb:merge_realms({ "s2" }, "s1", options or { map_id = tell_apart }) end
  local function pay(realm, name)
    local paid = {}
    must(realm:settle(name, function(entries) paid = support.joined(paid, support.column(entries, "player_id")) end))
    return paid
  end
  local function is_sealed() return not s2:remove_entry({ name = "b", scope = "none" }, "nobody") end
  local function count_changes()
    local count = 0
    for _, server in ipairs(world.servers) do
      count = count + support.raw(server, "INFO", "persistence"):match("rdb_changes_since_last_save:(%d+)")
    end
    return count
  end

  it("creates what the target lacks, leaves what is skipped, and counts for each board", function()
    create("both", { operator = "add" })
    write(s1, "both", 1, 5)
    write(s2, "both", 1, 7, 2, 9)
    must(s2:create_board("inner:new", { period = "week", profiles = "realm" }))
    write(s2, "inner:new", 1, 1)
    must(s2:set_profile("inner:new", 1, { name = "Bo" }))
    write(s2, "skipped", 1, 1)
    write(s1, "own", 3, 1)
    local asked, progress = {}, {}
    local options = { skip = { "skipped" }, preview = true }
    function options.map_id(id, realm)
      table.insert(asked, realm .. id)
      return id == "1" and 21
    end
    function options.on_progress(done, total) progress = { done, total } end
    local expected = { { board = "both", entries = 1, dropped = 1 }, { board = "inner:new", entries = 1, dropped = 0 } }

    local changes = count_changes()
    assert.same({ expected, changes }, { must(merge(options)), count_changes() })
    asked, options.preview = {}, nil
    assert.same(expected, must(merge(options)))
    table.sort(asked)
    assert.same({ { "s21", "s22" }, { 3, 3 } }, { asked, progress })
    assert.same({ "both", "inner:new", "own" }, must(s1:list_boards()))
    assert.same({ name = "Bo" }, must(s1:get_entry("inner:new", 21)).profile)
    write(s2, "skipped", 1, 2)

    assert.same(expected, must(merge(options)))
    assert.equal("2 1 5 nil", support.listing(s1, "both"):match("[^\n]*$"))
    assert.equal(7, score(s1, "both", 21))
  end)

  it("names every board and reason at once, writes nothing, and leaves the sources open", function()
    must(s1:create_board("fields", { fields = { "kills" } }))
    must(s1:create_board("kind", { ladder = true }))
    must(s1:create_board("ties", { tiebreak = "earliest" }))
    must(s1:create_board("narrow", { fields = { { name = "score", bits = 3 } } }))
    must(s2:create_board("profiles", { profiles = true }))
    must(s2:set_profile("profiles", 9, { name = "Bo" }))
    create("owes", { period = "day" })
    create("teams", { teams = true })
    write(s1, { name = "teams", scope = "lions" }, 7, 1)
    write(s2, { name = "teams", scope = "lions" }, 8, 1)
    for _, name in ipairs({ "fields", "kind", "ties", "narrow", "closed", "owes", "paid" }) do
      write(s2, name, 1, 100)
    end
    for _, name in ipairs({ "profiles", "closed", "paid", "elsewhere" }) do
      write(s1, name, name == "elsewhere" and 1 or 2, 1)
    end
    must(s1:close_board("closed"))
    must(s2:close_board("paid"))
    pay(s2, "paid")
    pay(s2, "owes")
    must(lb:set_time(NOON + DAY))

    local changes = count_changes()
    local err = fails("board_conflict", {
      '"fields": "s2:fields" has other fields',
      '"kind": "s2:kind" is another kind',
      '"ties": "s2:ties" has another tiebreak',
      '"narrow": "s2:narrow" has values that',
      '"profiles": "s2:profiles" has profiles, and the target is defined without',
      '"owes": "s2:owes" owes the payout of period 2026-12-23',
      '"closed": period total is closed in the target',
      '"paid": period total is paid in "s2:paid"',
      '"teams": teams have the same scope',
      'same_players = true (such as "1" of "s1" and "s2")',
    }, merge({}))
    assert.equal(err.message, select(2, merge({ preview = true })).message)
    assert.equal(changes, count_changes())
    write(s2, "fields", 1, 101)
  end)

  it("refuses a map_id that raises, returns nothing, or gives two players one id", function()
    write(s2, "a", 1, 1)
    write(s2, "b", 2, 1)
    local changes = count_changes()
    fails("handler_failed", { "map_id raised", "oops" }, merge({ map_id = function() error("oops") end }))
    fails(
      "handler_failed",
      'map_id returned nil for "2"',
      merge({ map_id = function(id) return id == "1" and id or nil end })
    )
    fails("handler_failed", "map_id returned no usable id", merge({ map_id = function() return {} end }))
    for _, same_players in ipairs({ false, true }) do
      local options = { map_id = function() return "x" end, same_players = same_players }
      fails("board_conflict", 'two players one id (such as "x" of "s2")', merge(options))
    end
    assert.equal(changes, count_changes())
    write(s2, { name = "a", scope = 1 }, 1, 1)
    fails("handler_failed", "map_scope returned no usable id", merge({ map_scope = function() return "" end }))
  end)

  it("refuses arguments that make no merge", function()
    write(s2, "b", 1, 1)
    fails("board_not_found", '"s4" has no boards', lb:merge_realms({ "s2", "s4" }, "s1"))
    fails("board_not_found", "typo", lb:merge_boards({ "typo" }, "s1:b", { whole = true }))
    fails("invalid_args", "twice", lb:merge_realms({ "s2", "s1" }, "s1"))
    fails("invalid_args", "twice", lb:merge_realms({ "s2" }, "s2:a"))
    fails("invalid_args", "twice", lb:merge_boards("s2:b", "s2:b", { whole = true }))
    fails("invalid_args", "1 to 1024", lb:merge_realms({}, "s1"))
    fails("invalid_args", "realms", lb:merge_realms("s2", "s1"))
    fails("invalid_args", 'skip names "typo"', merge({ skip = { "typo" } }))
    fails("invalid_args", "operator", lb:merge_boards("s2:b", "s1:b", { whole = true, operator = "add" }))
    fails("invalid_args", "preview", lb:merge_boards("s2:b", "s1:b", { preview = true }))
  end)

  it("refuses a straggler's writes, and leaves the sources as they are until they are deleted", function()
    create("b", { period = "day", idle_s = 60, profiles = "realm", snapshots = { every = "day" } })
    local straggler = support.open(world.config, { realm = "s2", testing = true })
    must(straggler:set_time(NOON))
    write(straggler, "b", 1, 5)
    pay(s2, "b")
    must(merge())
    for _, call in ipairs({
      { "set_entry", "b", 1, { score = 6 } },
      { "remove_entry", "b", 1 },
      { "set_profile", "b", 1, { name = "x" } },
      { "ban_player", "b", 1 },
      { "clear_board", "b" },
      { "take_snapshot", "b", "x" },
      { "alter_board", "b", support.merged(support.stored_definition(s2, "b"), { shards = 2 }) },
    }) do
      fails("period_closed", 'merged into "s1:b"', straggler[call[1]](straggler, support.unpack(call, 2)))
    end
    fails("period_closed", "merged", must(straggler.async:set_entry("b", 1, { score = 6 })):wait())
    must(straggler:create_board("b", support.stored_definition(s2, "b")))
    fails("board_conflict", 'merged into "s1:b" already', lb:merge_realms({ "s2" }, "s3"))
    fails("board_conflict", "takes no more writes", lb:merge_realms({ "s1" }, "s2", { same_players = true }))

    must(lb:set_time(NOON + DAY))
    assert.same({ 0, {}, {} }, { must(s2:maintain()), pay(s2, "b"), (must(s2:list_unsettled("b"))) })
    assert.equal(5, score(s2, { name = "b", period = "previous" }, 1))
    assert.same({ "s2/1" }, pay(s1, "b"))
    assert.equal(1, must(s2:erase_player(1)))
    must(s2:delete_board("b"))
    must(s1:delete_board("b"))
    assert.same({}, faults.remains(world.servers))
  end)

  it("counts a match once that is retried under the new id, and lets no revert reach back", function()
    create("b", { operator = "add", journal_s = DAY })
    must(s2:set_entry({ name = "b", scope = 7 }, 1, { score = 5 }, { request_id = "match" }))
    write(s1, "b", 1, 3)
    must(lb:set_time(NOON + 60))
    must(merge({ map_id = tell_apart, map_scope = tell_apart }))
    local retried = must(s1:set_entry({ name = "b", scope = "s2/7" }, "s2/1", { score = 5 }, { request_id = "match" }))
    assert.same({ "duplicate", 5 }, { retried.status, retried.fields.score })
    fails("out_of_range", {}, s1:revert_player("b", "s2/1", NOON))
    assert.equal(1, #must(s1:history("b", 1)))
  end)

  it("combines the same players by each field's operator, once", function()
    local fields = { { name = "sum", operator = "add" }, { name = "time", order = "asc", operator = "best" }, "last" }
    for name, values in pairs({ t = { 1, 20, 1 }, a = { 2, 10, 2 }, b = { 4, 30, 3 } }) do
      must(
        lb:create_board(name, { fields = fields, max_attempts = 5, profiles = true, shards = name == "a" and 2 or 1 })
      )
      must(lb:set_entry(name, "p", { sum = values[1], time = values[2], last = values[3] }, { data = name }))
      must(lb:set_profile(name, "p", { name = name, [name] = true }))
    end
    for _ = 1, 2 do
      local result = must(lb:merge_boards({ "a", "b" }, "t", { whole = true, same_players = true }))
      assert.same({ { board = "t", entries = 2, dropped = 0 } }, result)
    end
    local entry = must(lb:get_entry("t", "p"))
    assert.same({ { sum = 7, time = 10, last = 3 }, "b" }, { entry.fields, entry.data })
    assert.same({ name = "t", t = true, a = true, b = true }, entry.profile)
    assert.equal(1, must(lb:set_entry("t", "p", { sum = 0 })).attempts_left)
    must(lb:merge_boards("a", "t", { whole = true, same_players = true, merge_id = "again" }))
    assert.equal(9, must(lb:get_entry("t", "p")).fields.sum)
  end)

  it("keeps the same player's best entry, newest value, better place and one seat", function()
    create("best", { operator = "best" })
    create("set", { tiebreak = "earliest" })
    create("ladder", { ladder = true })
    create("league", { period = "week", operator = "add", league = { tiers = { "only" }, size = 2 } })
    for _, case in ipairs({ { s2, 1, { "p", "q" } }, { s1, 2, { "r", "s", "p" } } }) do
      local realm, value = case[1], case[2]
      must(realm:set_entry("best", "p", { score = -value }, { data = value }))
      write(realm, "set", "p", value)
      for _, id in ipairs(case[3]) do
        must(realm:join_ladder("ladder", id))
        write(realm, "league", id, value)
      end
    end
    must(merge({ same_players = true }))
    assert.same({ "1 p -1 1", 2 }, { support.listing(s1, "best"), score(s1, "set", "p") })
    assert.same({ "r", "p", "s", "q" }, ids(s1:top_n("ladder", 9)))
    assert.same({ 3 }, support.column(must(s1:get_league("league", "p")).entries, "score"))
    assert.same({ "q" }, support.column(must(s1:get_league("league", "q")).entries, "player_id"))
  end)

  it("refuses a sum that does not fit, and a sharded league whose players would change shards", function()
    create("b", { operator = "add", fields = { { name = "score", bits = 3 } } })
    write(s1, "b", "p", 5)
    write(s2, "b", "p", 5)
    fails("board_conflict", 'player "p": 10 does not fit', merge({ same_players = true }))
    create("league", { period = "week", shards = 4, league = { tiers = { "only" } } })
    support.fill(s2, "league", 9)
    fails("board_conflict", "league with shards", merge())
  end)

  it("takes only the current period from another calendar, and a span's later ones", function()
    local function cycle(start, span)
      return { period = { every = "day", reset_at = start, span = span }, operator = "add" }
    end
    for name, span in pairs({ plain = false, span = 2 }) do
      must(s1:create_board(name, cycle("13:00", span or nil)))
      must(s2:create_board(name, cycle("05:00", span or nil)))
    end
    must(s2:set_entry({ name = "plain", period = "previous" }, 1, { score = 1 }))
    write(s2, "plain", 2, 1)
    write(s2, "span", 2, 1)
    must(merge())
    assert.same(
      { { "s2/2" }, {} },
      { ids(s1:top_n("plain", 9)), (ids(s1:top_n({ name = "plain", period = "previous" }, 9))) }
    )
    for day, count in ipairs({ 1, 1, 0 }) do
      assert.equal(count, must(s1:count({ name = "span", at = NOON + (day - 1) * DAY })))
    end
  end)

  it("pays no period again that a source has paid", function()
    create("b", { period = "day" })
    must(s2:create_board("rush", {}))
    write(s2, "b", 1, 1)
    write(s2, "rush", 1, 1)
    must(s2:close_board("rush"))
    must(lb:set_time(NOON + DAY))
    assert.same({ { "1" }, { "1" } }, { pay(s2, "b"), pay(s2, "rush") })
    must(merge())
    assert.same({ {}, {} }, { pay(s1, "b"), pay(s1, "rush") })
    assert.same({ "s2/1" }, ids(s1:top_n({ name = "b", period = "previous" }, 9)))
    fails("period_closed", {}, s1:set_entry("rush", 1, { score = 1 }))
  end)

  it("carries a realm's bans to every board, but for those where they were lifted", function()
    create("both", {})
    create("lifted", {})
    write(s1, "own", 2, 1)
    write(s2, "new", 1, 1)
    write(s3, "other", 1, 1)
    must(s2:ban_player(ALL, 1))
    must(s2:unban_player("lifted", 1))
    must(s2:unban_player("new", 1))
    must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = tell_apart }))
    for _, name in ipairs({ "both", "own", "other", "later", "lifted", "new" }) do
      assert.equal(name ~= "lifted" and name ~= "new", must(s1:is_banned(name, "s2/1")), name)
    end
    assert.is_false(must(s1:is_banned(ALL, 1)))
    must(s1:unban_player(ALL, "s2/1"))
    must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = tell_apart }))
    assert.is_false(must(s1:is_banned(ALL, "s2/1")))
  end)

  it("takes a board's own players' profiles from the realm that it shares them with", function()
    create("b", { profiles = "realm" })
    write(s2, "b", 1, 1)
    must(s2:set_profile("b", 1, { name = "Bo" }))
    must(s2:set_profile("b", 2, { name = "Not here" }))
    must(
      lb:merge_boards("s2:b", "s1:b", { whole = true, map_id = function(id, board) return ({ ["1"] = board })[id] end })
    )
    assert.same({ name = "Bo" }, must(s1:get_entry("b", "s2:b")).profile)
  end)

  it("does not take a source for merged that was restored and written since", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(s2, "b", 1, 1)
    must(s2:export_board("b", path))
    must(merge())
    must(s2:delete_board("b"))
    must(s2:import_board(path))
    write(s2, "b", 2, 1)
    fails("board_conflict", "new merge_id", merge())
  end)

  it("is remembered by the backups of both ends, and through an alter of the target", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    write(s2, "b", 1, 1)
    local result = must(merge())
    for _, realm in ipairs({ s1, s2 }) do
      must(realm:export_board("b", path))
      must(realm:delete_board("b"))
      must(realm:import_board(path))
    end
    fails("period_closed", "merged", s2:set_entry("b", 1, { score = 2 }))
    must(s1:alter_board("b", { fields = { "score", "level" } }))
    assert.same(result, must(merge()))
  end)

  it("takes a ban from outside for no player of its own, and keeps it on one who gets another id", function()
    write(s1, "b", "a", 1)
    write(s2, "b", "b", 1)
    write(s3, "b", "cheat", 1)
    must(lb:ban_player(ALL, "stranger"))
    must(lb:ban_player(ALL, "cheat"))
    must(merge({}))
    must(lb:merge_realms({ "s3" }, "s1", { map_id = function(id) return ({ cheat = "new" })[id] end }))
    assert.same({ "b", "a" }, ids(s1:top_n("b", 9)))
    assert.same({ "cheat", "new", "stranger" }, must(s1:list_bans(ALL)).player_ids)
  end)

  it("refuses a clash on a board that an earlier merge of the realm has skipped", function()
    write(s1, "first", "p", 1)
    write(s2, "first", "q", 1)
    write(s1, "skipped", 1, 10)
    write(s2, "skipped", 1, 900)
    must(merge({ skip = { "skipped" } }))
    fails("board_conflict", "earlier merge", merge({}))
    assert.same({ 10, 900 }, { score(lb, "s1:skipped", 1), score(lb, "s2:skipped", 1) })
  end)

  it("does not add again when the merge_id is left out of a second run", function()
    create("b", { operator = "add" })
    write(s1, "b", 1, 10)
    write(s2, "b", 1, 10)
    must(merge({ same_players = true, merge_id = "night" }))
    fails("board_conflict", "merge_id", merge({ same_players = true }))
    assert.equal(20, score(s1, "b", 1))
    fails("invalid_args", "whole", merge({ whole = false }))
  end)

  it("refuses a second run that would give other ids or scopes", function()
    create("b", { period = { every = "day", keep = 1 } })
    create("ladder", { ladder = true })
    write(s2, { name = "b", scope = 7 }, 1, 1, 2, 1)
    must(s2:join_ladder("ladder", 3))
    local function but_for(id, new_id)
      return function(given, realm)
        if given == id then return new_id end
        return tell_apart(given, realm)
      end
    end
    local options = { map_id = but_for("2", false), map_scope = tell_apart }
    local result, changes = must(merge(options)), count_changes()
    for _, case in ipairs({
      { "s2:b", { map_id = tell_apart, map_scope = tell_apart } },
      { "s2:b", { map_id = options.map_id } },
      { "s2:b", { map_id = but_for("1", false), map_scope = tell_apart, preview = true } },
      { "s2:ladder", { map_id = function(id) return id == "3" and 4 or options.map_id(id, "s2") end } },
      { "s2:ladder", { same_players = true } },
    }) do
      fails("board_conflict", ('"%s" was merged under other ids'):format(case[1]), merge(case[2]))
    end
    assert.equal(changes, count_changes())
    must(s2:erase_player(1))
    fails("board_conflict", "was merged under other ids", merge({ map_id = tell_apart, map_scope = tell_apart }))
    assert.same(result, must(merge(options)))
    must(lb:set_time(NOON + 3 * DAY))
    assert.same(result, must(merge(options)))
  end)

  it("refuses a map_id for a merge that was made without one", function()
    write(s2, "b", 1, 1)
    must(merge({}))
    fails("board_conflict", "was merged under other ids", merge())
    must(merge({ map_id = function(id) return id end }))
  end)

  it("takes no new board and no ban in a source, until its boards are deleted", function()
    write(s2, "b", 1, 1)
    write(s3, "b", 1, 1)
    must(lb:merge_boards("s3:b", "s4:b", { whole = true }))
    must(merge())
    local refusal = 'realm "s2" is merged into "s1"'
    fails("period_closed", refusal, s2:set_entry("late", 1, { score = 1 }))
    fails("period_closed", refusal, must(lb.async:set_entry("s2:inner:late", 1, { score = 1 })):wait())
    fails("period_closed", refusal, s2:create_board("later", { shards = 2 }))
    fails("period_closed", refusal, s2:ban_player(ALL, 1))
    fails("period_closed", refusal, s2:realm("inner"):unban_player(ALL, 1))
    write(lb, "s5:c", 9, 1)
    fails("board_conflict", refusal, lb:merge_realms({ "s5" }, "s2", { preview = true }))
    assert.same({ { "b" }, false }, { must(s2:list_boards()), (must(s2:is_banned(ALL, 1))) })
    fails("board_conflict", refusal, lb:merge_boards("s5:c", "s2:c", { whole = true, preview = true }))
    must(lb:ban_player(ALL, "stranger"))
    write(s3, "late", 1, 1)
    must(s2:delete_board("b"))
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    must(lb:export_board("s5:c", path))
    must(s2:import_board(path, { name = "c" }))
    must(lb:merge_boards("s2:c", "s1:c", { whole = true }))
    write(s2, "late", 1, 1)
    must(s2:ban_player(ALL, 1))
  end)

  describe("that meets a straggler between its check and its seals", function()
    local function merge_meeting(straggle, options)
      local straggler, has_met = support.open(world.config, { realm = "s2", testing = true }), false
      -- The last board's entries have been read by then.
      local function map_id(id)
        if id == "last" and not has_met then
          has_met = true
          straggle(straggler)
        end
        return id
      end
      return merge(support.merged({ map_id = map_id }, options or {}))
    end
    before_each(function()
      write(s1, "b", "native", 1)
      write(s2, "b", "p", 2, "last", 0)
      write(s2, "a", "q", 2)
    end)

    it("takes along a new player and a new board", function()
      must(merge_meeting(function(straggler)
        write(straggler, "b", "r", 3)
        write(straggler, "late", "r", 4)
      end))
      assert.same({ 3, 4 }, { score(s1, "b", "r"), score(s1, "late", "r") })
    end)

    it("merges no board while a newcomer's id clashes", function()
      local function straggle(straggler) write(straggler, "b", "native", 3) end
      fails("board_conflict", { "the same id", "sources take no more writes" }, merge_meeting(straggle))
      fails("board_conflict", "the same id", merge({}))
      assert.same({ 0, 1 }, { must(s1:count("a")), score(s1, "b", "native") })
      must(merge({ map_id = function(id) return id == "native" and "new" or id end }))
      assert.same({ "new", "p", "native", "last" }, ids(s1:top_n("b", 9)))
    end)

    it("checks a newcomer whom the run did not get to", function()
      -- The last board begins only when another has ended.
      for n = 1, 3 do
        write(s2, "a" .. n, "q", 1)
      end
      local function straggle(straggler) write(straggler, "b", "native", 3) end
      fails("handler_failed", {}, merge_meeting(straggle, { on_progress = function() assert(not is_sealed()) end }))
      fails("board_conflict", '"native"', merge({}))
    end)

    for name, straggle in pairs({
      ["an entry in place of another"] = function(straggler)
        must(straggler:remove_entry("b", "p"))
        write(straggler, "b", "native", 3)
      end,
      ["a ban"] = function(straggler) must(straggler:ban_player("b", "native")) end,
      ["a ban from the realm"] = function(straggler) must(straggler:ban_player(ALL, "native")) end,
    }) do
      it("goes on refusing the clash of " .. name, function()
        fails("board_conflict", '"native"', merge_meeting(straggle))
        fails("board_conflict", '"native"', merge({}))
        assert.same({ 1, false }, { score(s1, "b", "native"), (must(s1:is_banned(ALL, "native"))) })
      end)
    end
  end)

  describe("that its caller has stopped", function()
    local function stop_when(condition, options)
      local function on_progress() assert(not condition()) end
      fails(
        "handler_failed",
        {},
        merge(support.merged({ map_id = tell_apart, on_progress = on_progress }, options or {}))
      )
    end
    local function stop(options) stop_when(is_sealed, options) end
    -- The last board begins only when another has ended.
    local function fill_five()
      for _, name in ipairs({ "a", "b", "c", "d", "z" }) do
        create(name, { operator = "add" })
        write(s1, name, 1, 10)
        write(s2, name, 1, 5, 2, 99, 3, 1)
      end
    end
    local function stop_halfway(options)
      stop_when(function() return score(s1, "a", "s2/1") end, options)
      assert.is_nil(score(s1, "z", "s2/1"))
    end
    local function keep_id(id) return id end

    it("joins no players when the next run does not tell them apart", function()
      write(s1, "b", 1, 1)
      write(s2, "b", 1, 2, 2, 2)
      stop()
      fails("board_conflict", "the same id", merge({}))
      must(s2:erase_player(2))
      fails("board_conflict", "the same id", merge({ map_id = keep_id }))
      assert.equal(1, score(s1, "b", 1))
    end)

    it("takes other ids while no board is merged, and bans nobody under the first", function()
      write(s1, "b", 1, 1)
      write(s2, "b", 1, 1, 2, 1)
      must(s2:ban_player(ALL, 2))
      stop()
      must(merge({ map_id = function(id) return "new/" .. id end }))
      assert.same({ "new/2" }, must(s1:list_bans(ALL)).player_ids)
      assert.is_false(must(s1:is_banned("b", "s2/2")))
      fails("board_conflict", "under other ids", merge())
    end)

    it("takes only the same ids once a board is merged, also after an erasure", function()
      fill_five()
      stop_halfway()
      must(s2:erase_player(3))
      for _, map_id in ipairs({ keep_id, function(id) return "new/" .. id end }) do
        fails("board_conflict", "under other ids", merge({ map_id = map_id }))
      end
      must(merge())
      assert.same({ "s2/2", "1", "s2/1" }, ids(s1:top_n("z", 9)))
    end)

    it("takes no other merge_id, and names its own", function()
      fill_five()
      stop_halfway({ merge_id = "first" })
      for _, options in ipairs({ { merge_id = "second" }, {} }) do
        local with_same_players = support.merged(options, { map_id = tell_apart, same_players = true })
        fails("board_conflict", 'not finished; run it again with the merge_id "first"', merge(with_same_players))
      end
      must(merge({ map_id = tell_apart, merge_id = "first" }))
      assert.same({ 5, 5 }, { score(s1, "a", "s2/1"), score(s1, "z", "s2/1") })

      local again = { map_id = tell_apart, same_players = true, merge_id = "second" }
      stop_when(function() return score(s1, "a", "s2/1") == 10 end, again)
      fails("board_conflict", '"second"', merge({ map_id = tell_apart, merge_id = "first" }))
      fails("board_conflict", "under other ids", merge({ same_players = true, merge_id = "second" }))
      must(merge(again))
      assert.same({ 10, 10 }, { score(s1, "a", "s2/1"), score(s1, "z", "s2/1") })
    end)

    it("joins no players when the next run leaves out same_players", function()
      write(s1, "b", 1, 1)
      write(s2, "b", 1, 2)
      stop({ map_id = keep_id, same_players = true })
      fails("board_conflict", "the same id", merge({}))
    end)

    it("keeps other sources out of its target, unless they come with it", function()
      write(s2, "b", 7, 500)
      write(s3, "other", 7, 900)
      stop({ map_id = keep_id })
      fails("board_conflict", 'board "s2:b" into "s1:b" is not finished', lb:merge_realms({ "s3" }, "s1"))
      fails("board_conflict", "not finished", lb:merge_boards("s3:other", "s1:b", { whole = true }))
      fails("board_conflict", "the same id", lb:merge_realms({ "s2", "s3" }, "s1"))
      must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = tell_apart }))
    end)

    it("holds every board until it is finished, and carries a ban from outside to those that are merged", function()
      fill_five()
      stop_halfway()
      fails("board_busy", "not finished", s2:delete_board("a"))
      fails("board_busy", { "not finished", "unpaid" }, s1:delete_board("a"))
      fails("board_busy", "not finished", s1:alter_board("a", { operator = "add", shards = 2 }))
      must(lb:ban_player(ALL, 2))
      must(merge())
      for _, name in ipairs({ "a", "z" }) do
        assert.same({ "1", "s2/1", "s2/3" }, ids(s1:top_n(name, 9)))
      end
      must(s2:delete_board("a"))
    end)

    it("keeps its target from being altered or merged onward", function()
      create("b", { operator = "add" }, { s2 })
      write(s2, "b", 1, 1)
      stop()
      write(s1, "b", 2, 1, 2, 1)
      fails("board_busy", "not finished", s1:alter_board("b", { operator = "add", shards = 2 }))
      fails("board_conflict", "not finished", lb:merge_realms({ "s1" }, "s3"))
      must(merge())
      assert.same({ 2, 1 }, { score(s1, "b", 2), score(s1, "b", "s2/1") })
    end)

    for kind, rules in pairs({
      plain = {},
      ladder = { ladder = true },
      league = { period = "week", league = { tiers = { "t" } } },
    }) do
      it("pays a source's players for the nights in between, on a " .. kind .. " board", function()
        create("b", support.merged(rules, { snapshots = { every = "day", pay = true } }))
        for _, realm in ipairs({ s1, s2 }) do
          must(rules.ladder and realm:join_ladder("b", 1) or realm:set_entry("b", 1, { score = 1 }))
        end
        stop()
        must(lb:set_time(NOON + 2 * DAY))
        fails("board_busy", "not finished", s1:settle("b", error, { snapshots = true }))
        assert.equal(1, must(merge())[1].entries)
        local paid = {}
        must(s1:settle("b", function(entries)
          for _, entry in ipairs(entries) do
            paid[entry.player_id] = (paid[entry.player_id] or 0) + 1
          end
        end, { snapshots = true }))
        assert.same({ ["1"] = 2, ["s2/1"] = 2 }, paid)
      end)
    end

    it("keeps a source's period for a target that pays", function()
      create("b", { period = { every = "day", keep = 0 } })
      write(s2, "b", 1, 1)
      pay(s1, "b")
      stop()
      must(lb:set_time(NOON + DAY))
      must(merge())
      assert.same({ "s2/1" }, pay(s1, "b"))
    end)
  end)

  it("that has stopped holds up the payout and the deletion, and is finished a day later #processes", function()
    create("b", { period = { every = "day", keep = 0 }, operator = "add" })
    write(s1, "b", 1, 1)
    write(s2, "b", 1, 2)
    pay(s2, "b")
    pay(s1, "b")
    local given = { config = support.merged(world.config, { testing = true }), now = NOON }
    local job = stepped("lb:merge_realms({ 's2' }, 's1', { map_id = function(id) return 's2/' .. id end })", given)
    job:run_until(function()
      local root = faults.keys(world.servers, "*s2:b:root")[1]
      return support.raw(root.server, "GET", root.name):find("seal")
    end)
    job:kill()
    write(s1, "b", "s2/1", 4)
    must(lb:set_time(NOON + DAY))
    fails("board_busy", "not finished", s1:settle("b", error))
    fails("board_busy", "not finished", s2:delete_board("b"))
    must(merge())
    assert.equal(6, score(s1, { name = "b", period = "previous" }, "s2/1"))
    assert.same({ "s2/1", "1" }, pay(s1, "b"))
    must(s2:delete_board("b"))
  end)

  it("is a command that shows the preview, and asks #processes", function()
    local settings = { instances = { { id = "r", package = "leaderboard.redis", config = world.config } } }
    settings.bindings = { ["leaderboard.default"] = "r" }
    local config, file = process.write_file(require("dkjson").encode({ plugins = settings })), os.tmpname()
    finally(function() process.shell(("rm %s %s"):format(config, file)) end)
    local function run(answer, rows)
      process.write_file("\239\187\191Realm,player_id,new_id\r\n" .. rows, file)
      local command = "echo %s | %s --config %s merge s2 s3 --into s1 --ids %s"
      return process.shell(command:format(answer, process.command_line(), config, file))
    end
    must(lb:set_time())
    write(s1, "b", 1, 1)
    write(s2, "b", 1, 2, 2, 3)
    write(s3, "b", 3, 4)
    assert.matches('refused:\n  board "b": players have the same id', (run("y", "")))
    assert.matches('line 2: realm "S2" is not in this merge', (run("y", "S2,1,21")))
    assert.matches("line 3: .* has another new id", (run("y", "s2,1,21\r\ns2,1,22")))
    assert.matches("line 2: the row has too few cells", (run("y", "s2,1")))
    local output, status = run("n", "s2,1,21\r\ns2,2,\r\ns1,1,1\r\n")
    assert.same({ "b 2 1", 5, 1 }, { output:gsub(" +", " "):match("\n([^\n]*)"), status, (must(s1:count("b"))) })
    assert.equal(0, select(2, run("y", "s2,1,21\r\ns2,2,\r\n")))
    assert.same({ "3", "21", "1" }, ids(s1:top_n("b", 9)))
  end)
end)
