-- What a call does about a value or an argument that its caller did not give, or gave in vain.
local support = require("spec.support")

local fails, must = support.fails, support.must
local TIMED = { "score", { name = "seconds", order = "asc" } }

describe("a call", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  local function fields_of(board, id) return must(lb:get_entry(board, id)).fields end

  for _, operator in ipairs({ "set", "best", "update" }) do
    it("gives no ascending field a 0 under " .. operator, function()
      must(lb:create_board("b", { fields = TIMED, operator = operator }))
      must(lb:set_entry("b", "ada", { score = 5, seconds = 60 }))
      fails("invalid_args", 'field "seconds" is missing', lb:set_entry("b", "bo", { score = 5 }))
      fails("invalid_args", "seconds", lb:set_entries("b", { { player_id = "bo", fields = { score = 5 } } }))
      assert.equal(operator == "update", (lb:set_entry("b", "ada", { score = 6 })))
      assert.same({ 1, 60 }, { must(lb:count("b")), fields_of("b", "ada").seconds })
    end)
  end

  it("starts a sum at 0, but no field that keeps its best", function()
    must(lb:create_board("sums", { fields = TIMED, operator = "add" }))
    assert.same({ score = 5, seconds = 0 }, must(lb:set_entry("sums", "ada", { score = 5 })).fields)
    local lap = { name = "lap", order = "asc", operator = "best" }
    must(lb:create_board("b", { fields = { "score", lap }, operator = "add" }))
    fails("invalid_args", "lap", lb:set_entry("b", "ada", { score = 5 }))
    fails("invalid_args", "lap", lb:set_entry("b", "ada", { score = 5 }, { operator = "add" }))
    assert.same({ score = 0, lap = 61 }, must(lb:set_entry("b", "ada", { lap = 61 })).fields)
    assert.same({ score = 5, lap = 61 }, must(lb:set_entry("b", "ada", { score = 5 })).fields)
  end)

  it("makes up no ascending value for a rank, or in a merge", function()
    must(lb:create_board("b", { fields = TIMED }))
    fails("invalid_args", "seconds", lb:rank_for_fields("b", { score = 5 }))
    fails("invalid_args", "seconds", lb:estimate_rank("b", "ada", { score = 5 }, 100))
    support.write(lb, "old", "ada", 5)
    fails("invalid_args", "seconds", lb:merge_boards("old", "b", { map_fields = function(_, old) return old end }))
  end)

  it("does not replace an entry with no fields at all", function()
    support.write(lb, "b", "ada", 500)
    fails("invalid_args", { "fields is empty", '{ ["score"] = 0 }' }, lb:set_entry("b", "ada", {}))
    fails("invalid_args", "row 1", lb:set_entries("b", { { player_id = "ada", fields = {} } }))
    assert.equal(500, support.score(lb, "b", "ada"))
  end)

  it("corrects only the fields that it names", function()
    must(lb:create_board("b", { fields = TIMED }))
    must(lb:set_entry("b", "ada", { score = 5, seconds = 60 }))
    must(lb:correct_entry("b", "ada", { score = 6 }))
    must(lb:ban_player("b", "ada"))
    must(lb:correct_entry("b", "ada", { seconds = 61 }))
    must(lb:unban_player("b", "ada"))
    assert.same({ score = 6, seconds = 61 }, fields_of("b", "ada"))
    fails("invalid_args", "seconds", lb:correct_entry("b", "new", { score = 6 }))
    fails("invalid_args", "fields is empty", lb:correct_entry("b", "ada", {}))
  end)

  it("corrects the later periods of a span that are better", function()
    local noon, day = 1798027200, 86400
    must(lb:set_time(noon))
    must(lb:create_board("b", { operator = "add", period = { every = "day", span = 4 } }))
    support.write(lb, "b", "eve", 9000000)
    must(lb:correct_entry({ name = "b", at = noon + 3 * day }, "eve", { score = 7 }))
    assert.is_true(must(lb:correct_entry("b", "eve", { score = 10 })))
    local scores = {}
    for later = 0, 4 do
      scores[later + 1] = support.score(lb, { name = "b", at = noon + later * day }, "eve")
    end
    assert.same({ 10, 10, 10, 7 }, scores)
  end)

  it("needs a version on a board with versions, unless it removes, corrects or merges", function()
    must(lb:create_board("b", { versions = true }))
    must(lb:set_entry("b", "ada", { score = 8 }, { version = 8 }))
    fails("invalid_args", "needs the option version", lb:set_entry("b", "ada", { score = 7 }, { version = nil }))
    fails("invalid_args", "row 1", lb:set_entries("b", { { player_id = "ada", fields = { score = 7 } } }))
    assert.equal(8, support.score(lb, "b", "ada"))
    support.write(lb, "old", "bo", 5)
    assert.same({ 1, true, true }, {
      must(lb:merge_boards("old", "b")),
      must(lb:correct_entry("b", "bo", { score = 6 })),
      must(lb:remove_entry("b", "ada")),
    })
  end)

  it("holds its at to the opening times", function()
    local noon = 1798027200
    must(lb:set_time(noon + 10))
    for name, period in pairs({ event = "total", weekly = "week" }) do
      must(lb:create_board(name, { period = period, opens_at = noon, closes_at = noon + 100 }))
      fails("not_open", "at is before", lb:set_entry({ name = name, at = noon - 1 }, "ada", { score = 1 }))
      fails("period_closed", name, lb:set_entry({ name = name, at = noon + 100 }, "ada", { score = 1 }))
      must(lb:set_entry({ name = name, at = noon }, "ada", { score = 1 }))
    end
  end)

  it("does not say true for a mistyped name", function()
    must(lb:create_board("arena", { journal_s = 60 }))
    support.write(lb, "arena", "ada", 1)
    fails("board_not_found", '"arnea"', lb:settle("arnea", error))
    fails("board_not_found", '"arnea"', lb:merge_boards("arnea", "arena"))
    fails("board_not_found", '"arnea"', lb:revert_player("arnea", "ada", os.time()))
    fails("board_not_found", '"arnea"', lb:erase_player("ada", { boards = { "arnea", "arena" } }))
    assert.same({ { "arena" }, 0 }, { must(lb:list_boards()), must(lb:count("arena")) })
  end)

  it("takes a board that Redis has lost for empty, but not one that was deleted", function()
    must(lb:create_board("lost", { period = "day" }))
    support.raw(server, "FLUSHALL")
    assert.equal(0, must(lb:settle("lost", error)))
    must(lb:create_board("gone", { period = "day" }))
    must(support.open(server.config):delete_board("gone"))
    fails("board_not_found", "deleted", lb:settle("gone", error))
  end)

  it("says that a team cannot be banned", function()
    must(lb:create_board("war", { teams = true }))
    fails("invalid_args", "teams cannot be banned", lb:ban_player({ name = "war", teams = true }, "lions"))
    fails("invalid_args", "teams cannot be banned", lb:ban_player({ name = "war", scope = "lions" }, "lions"))
  end)

  it("has no previous rank from a snapshot or a period that is not there", function()
    must(lb:create_board("b", { snapshots = true, period = { every = "year", keep = 0 } }))
    local function previous_rank(baseline) return must(lb:top_n("b", 1, { compare_to = baseline }))[1].previous_rank end
    must(lb:take_snapshot("b", "empty"))
    support.write(lb, "b", "ada", 1)
    assert.is_nil(previous_rank({ snapshot = "typo" }))
    assert.is_nil(previous_rank({ period = "previous" }))
    assert.equal(0, previous_rank({ snapshot = "empty" }))
  end)

  it("refuses an argument that would have no effect", function()
    fails("invalid_args", "call it as list_boards()", lb:list_boards("s1:"))
    fails("invalid_args", "options", lb:remove_entry("b", "ada", 3))
    fails("invalid_args", "ban_player(name, player_id)", lb:ban_player("b", "ada", 3600))
    fails("invalid_args", "argument 4", lb:close_board("b", nil, nil, true))
    fails("invalid_args", "stats()", lb:stats("b"))
    assert.is_false(must(lb:is_banned("b", "ada", nil, {})))
  end)
end)

describe("a call that would do nothing", function()
  local lb
  support.with_redis(function(proxy) lb = proxy end)

  it("is refused if it merges a period or a snapshot that is not there", function()
    support.must(lb:create_board("b", { period = { every = "day", keep = 0 }, snapshots = true }))
    support.fails("period_closed", "expired", lb:merge_boards({ name = "b", period = "previous" }, "season"))
    support.fails("period_closed", "no such snapshot", lb:merge_boards({ name = "b", snapshot = "typo" }, "season"))
  end)
end)
