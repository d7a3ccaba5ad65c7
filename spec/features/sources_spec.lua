local process = require("spec.support.process")
local support = require("spec.support")

local must, fails, write, ids, column = support.must, support.fails, support.write, support.ids, support.column
local GROUP = { name = "b", realms = { "s1", "s2", "s3" } }
local WEDNESDAY, WEEK = 1798027200, 7 * 86400

support.on_each_deployment("several sources read as one", function(world)
  local lb
  before_each(function() lb = world.lb end)

  local function top(group) return lb:top_n(group, 10) end

  it("are refused where they do not agree, with both boards and the key", function()
    must(lb:create_board("s1:b"))
    for key, definition in pairs({
      fields = { fields = { "kills" } },
      tiebreak = { tiebreak = "earliest" },
      ranking = { ranking = "competition" },
    }) do
      must(lb:create_board("s3:b", definition))
      fails("board_conflict", { key, "s1:b", "s3:b" }, top(GROUP))
      must(lb:delete_board("s3:b"))
    end
    must(lb:create_board("s3:b", { sort = "asc" }))
    fails("board_conflict", "fields", lb:get_rank(GROUP, "p"))
  end)

  it("are refused for ladders, leagues and dense ranks", function()
    for cause, definition in pairs({
      ladder = { ladder = true },
      league = { period = "week", league = { tiers = { "low", "high" }, size = 5 } },
      dense = { ranking = "dense" },
    }) do
      must(lb:create_board("s2:b", definition))
      fails("unsupported", { cause, "s2:b" }, top(GROUP))
      must(lb:delete_board("s2:b"))
    end
  end)

  it("need a list of distinct names, and a method that reads", function()
    local many = {}
    for n = 1, 1025 do
      many[n] = n
    end
    fails("invalid_args", "1 to 1024", top({ name = "b", realms = many }))
    fails("invalid_args", "1 to 1024", top({ name = "b", scopes = {} }))
    fails("invalid_args", "twice", top({ name = "b", realms = { 7, "7" } }))
    fails("invalid_args", { "realms[2]", "colon" }, top({ name = "b", realms = { "s1", "s2:" } }))
    fails("invalid_args", "realms", top({ name = "b", realms = "s1" }))
    fails("invalid_args", "scopes does not go", top({ name = "b", realms = { "s1" }, scopes = { "eu" } }))
    fails("unsupported", "one ranking", lb:set_entry(GROUP, "p", { score = 1 }))
    fails("unsupported", "one ranking", lb:clear_board(GROUP))
    fails("unsupported", "one ranking", lb:merge_boards("b", GROUP))
    assert.same({}, must(lb:list_boards()))

    many[1025] = nil
    write(lb, "1024:b", "p", 1)
    assert.same({ "1024" }, column(must(top({ name = "b", realms = many })), "realm"))
  end)

  it("follow a source that another process creates, alters or deletes", function()
    local other = support.open(world.config)
    assert.same({}, must(top(GROUP)))
    write(other, "s2:b", "p", 1)
    assert.same({ "p" }, ids(top(GROUP)))
    write(other, "s1:b", "q", 2)
    assert.equal(2, must(lb:get_rank(GROUP, "p")))
    must(other:alter_board("s1:b", { shards = 4 }))
    assert.same({ "q", "p" }, ids(top(GROUP)))
    must(other:delete_board("s1:b"))
    assert.equal(1, must(lb:count(GROUP)))
    write(support.open(world.config, { compat = "shield" }), "s3:b", "r", 5)
    fails("board_conflict", "s3:b", top(GROUP))
  end)

  it("take two round trips for a rank or a top, however many they are", function()
    local group = { name = "b", realms = {} }
    for n = 1, 40 do
      group.realms[n] = "s" .. n
      support.fill(lb, "s" .. n .. ":b", 120, function(player) return n == 1 and 1000 + player or player end)
    end
    for _, read in ipairs({
      function() assert.equal(100, #must(lb:top_n(group, 100))) end,
      function() assert.equal(121, must(lb:realm("s2"):get_rank(group, "p120"))) end,
      function() assert.equal(1, must(lb:get_rank(group, "p120"))) end,
    }) do
      read()
      assert.is_true(support.round_trips(lb, read) <= 2 * (os.getenv("SPEC_YIELDING") and #world.servers or 1))
    end
  end)

  it("find a place deep down, among sources of very different strength", function()
    local expected = {}
    for source, definition in ipairs({ {}, { shards = 3 }, { max_entries = 700 } }) do
      must(lb:create_board("s" .. source .. ":b", definition))
      support.fill(lb, "s" .. source .. ":b", 1500, function(n) return math.floor(n / 7) * source end)
    end
    local page
    repeat
      page = must(lb:page(GROUP, { limit = 900, cursor = page and page.next }))
      expected = support.joined(expected, page.entries)
    until not page.next
    assert.equal(3700, #expected)
    for first = 1, 3700, 231 do
      assert.same({ expected[first], expected[first + 1] }, must(lb:range(GROUP, first, first + 1)))
      assert.equal(first, must(lb:realm(expected[first].realm):get_rank(GROUP, expected[first].player_id)))
    end
  end)

  it("have a cached top of their own, which a ban in any of them clears", function()
    write(lb, "s1:b", "p", 1)
    write(lb, "s2:b", "p", 2, "cheat", 9)
    local cached = support.open(world.config)
    local function realms(group) return column(must(cached:top_n(group, 5, { cached = true })), "realm") end
    assert.same({ "s2", "s2", "s1" }, realms(GROUP))
    assert.same({ "s1" }, realms({ name = "b", realms = { "s1" } }))
    assert.equal(3, must(cached:realm("s1"):get_rank(GROUP, "p", { cached = true })))
    assert.equal(0, support.round_trips(cached, function() realms(GROUP) end))
    must(cached:ban_player("s2:b", "cheat"))
    assert.same({ "s2", "s1" }, realms(GROUP))
  end)

  it("give bands by the place among all", function()
    for source = 1, 2 do
      must(
        lb:create_board(
          "s" .. source .. ":b",
          { bands = { { name = "gold", top = 1 }, { name = "half", percent = 50 } } }
        )
      )
      write(lb, "s" .. source .. ":b", "p", 10 * source, "q", source)
    end
    assert.same(
      { rank = 2, band = "half", next = { band = "gold", rank = 1, value = 20 } },
      must(lb:get_band(GROUP, "p"))
    )
  end)

  it("see the writes before them in a batch or the queue, and in a batch none after", function()
    for score = 1, 20 do
      local calls =
        { { "set_data", "s2:b", "p", "x" }, { "set_entry", "s2:b", "p", { score = score } }, { "top_n", GROUP, 1 } }
      calls[4] = { "remove_entry", "s2:b", "p" }
      assert.same({ score }, column(must(lb:batch(calls))[3][2], "score"))
      must(lb.async:set_data("s2:b", "p", "x"))
      must(lb.async:set_entry("s2:b", "p", { score = score }))
      assert.same({ score }, column(must(must(lb.async:top_n(GROUP, 1)):wait()), "score"))
    end
  end)

  it("have a scheduled snapshot only when all have built it that were there", function()
    local NIGHTLY, LATEST = { snapshots = { every = "day" } }, support.merged(GROUP, { snapshot = "latest" })
    must(lb:set_time(WEDNESDAY))
    for source = 1, 2 do
      must(lb:create_board("s" .. source .. ":b", NIGHTLY))
      write(lb, "s" .. source .. ":b", "p" .. source, source)
    end
    must(lb:set_time(WEDNESDAY + 86400))
    must(lb:create_board("s3:b", NIGHTLY))
    must(lb:maintain("s1:b"))
    local named = support.merged(GROUP, { snapshot = must(lb:list_snapshots("s1:b"))[1].id })
    assert.same({ {}, {} }, { must(top(LATEST)), (must(top(named))) })
    fails("board_conflict", "no such snapshot", lb:merge_boards(named, "paid"))
    must(lb:maintain("s2:b"))
    assert.same({ { "p2", "p1" }, { "p2", "p1" } }, { ids(top(LATEST)), (ids(top(named))) })
    assert.equal(2, must(lb:merge_boards(LATEST, "paid")))
  end)

  describe("with calendars of their own", function()
    -- When Shanghai has begun its week, and UTC has not.
    local SUNDAY_EVENING = WEDNESDAY + 4 * 86400 + 6 * 3600
    before_each(function()
      must(lb:set_time(WEDNESDAY))
      must(lb:create_board("s1:b", { period = "week" }))
      must(lb:create_board("s2:b", { period = { every = "week", time_zone = "Asia/Shanghai" } }))
      write(lb, "s1:b", "utc", 1)
      write(lb, "s2:b", "east", 2)
    end)

    it("are cached and compared by each one's period", function()
      must(lb:set_time(SUNDAY_EVENING))
      write(lb, "s2:b", "new", 3)
      assert.same({ "new", "utc" }, ids(lb:top_n(GROUP, 5, { cached = true })))
      assert.same({ "east", "utc" }, ids(lb:top_n(support.merged(GROUP, { at = WEDNESDAY }), 5, { cached = true })))
      must(lb:set_time(SUNDAY_EVENING + 86400))
      write(lb, "s1:b", "utc", 9)
      assert.same({ 2, 0 }, column(must(lb:top_n(GROUP, 5, { compare_to = { period = "previous" } })), "previous_rank"))
    end)

    it("are merged only when the previous period is the same for all", function()
      local from, to = support.merged(GROUP, { period = "previous" }), { name = "paid", period = "previous" }
      must(lb:create_board("paid", { period = "week" }))
      must(lb:set_time(SUNDAY_EVENING))
      fails("board_conflict", { '"s2"', "2026-W52", "2026-W51" }, lb:merge_boards(from, to))
      fails("board_conflict", '"paid"', lb:merge_boards(support.merged(from, { realms = { "s2" } }), to))
      must(lb:set_time(SUNDAY_EVENING + 86400))
      assert.equal(2, must(lb:merge_boards(from, to)))
    end)
  end)

  it("are merged as they are shown: ties in their order, and nobody who has no rank", function()
    for source = 1, 2 do
      must(lb:create_board("s" .. source .. ":b", { qualifying = 2, max_entries = source == 1 and 3 or nil }))
      write(lb, "s" .. source .. ":b", "a", 5, "b", 5, "c", 5, "d", 4, "short", 1)
    end
    local function tell_apart(id, realm) return realm .. id end
    for _, tiebreak in ipairs({ "earliest", "latest" }) do
      must(lb:create_board(tiebreak, { tiebreak = tiebreak }))
      assert.same({ 10, { unranked = 3 } }, { must(lb:merge_boards(GROUP, tiebreak, { map_id = tell_apart })) })
      assert.same({ "s1c", "s1b", "s1a", "s2c", "s2b", "s2a", "s2d" }, ids(top(tiebreak)))
    end
    must(lb:create_board("reversed", { sort = "asc" }))
    fails("board_conflict", "another order", lb:merge_boards(GROUP, "reversed", { map_id = tell_apart }))
  end)

  describe("and merged", function()
    local LAST_WEEK = support.merged(GROUP, { period = "previous" })
    before_each(function()
      must(lb:set_time(WEDNESDAY))
      for source = 1, 2 do
        must(lb:create_board("s" .. source .. ":b", { period = "week", tiebreak = "earliest" }))
      end
      write(lb, "s2:b", "p", 5)
      write(lb, "s1:b", "p", 5, "q", 7)
      must(lb:set_time(WEDNESDAY + WEEK))
      must(lb:create_board("paid", { tiebreak = "earliest" }))
    end)

    it("keep their order, and tell map_id the source", function()
      assert.equal(
        3,
        must(lb:merge_boards(LAST_WEEK, "paid", { map_id = function(id, realm) return realm .. "/" .. id end }))
      )
      assert.same({ "s1/q", "s2/p", "s1/p" }, ids(top("paid")))
    end)

    it("are refused if an id is in two, before anything is written", function()
      fails("board_conflict", { '"p"', '"s1"', '"s2"', "map_id" }, lb:merge_boards(LAST_WEEK, "paid"))
      assert.equal(0, must(lb:count("paid")))
    end)

    it("add each source once, with a merge_id and without", function()
      for round, merge_id in ipairs({ false, false, "again", "again" }) do
        must(lb:merge_boards(LAST_WEEK, "paid", { operator = "add", merge_id = merge_id or nil }))
        assert.equal(round > 2 and 20 or 10, support.score(lb, "paid", "p"))
      end
    end)

    it("or exported, name the source in a column", function()
      local path = os.tmpname()
      finally(function() os.remove(path) end)
      must(lb:export_csv(LAST_WEEK, path))
      assert.matches(
        '"player_id","realm","score"%s+1,"q","s1",7%s+2,"p","s2",5%s+3,"p","s1",5%s+$',
        process.read_file(path)
      )
    end)
  end)
end)
