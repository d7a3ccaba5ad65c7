local json = require("dkjson")
local process = require("spec.support.process")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local NOON = 1798027200
local FILE = os.tmpname()

-- Every method that it serves, in an order in which each has something to do.
local CALLS = {
  { "set_time", NOON },
  { "ping" },
  {
    "create_board",
    "b",
    { period = "week", profiles = true, journal_s = 999, snapshots = true, bands = { { name = "a", top = 1 } } },
  },
  { "create_board", "ladder", { ladder = true } },
  {
    "create_board",
    "league",
    { period = "week", league = { tiers = { "a", "b" }, size = 5, promote = 1, demote = 1 } },
  },
  { "set_entry", "b", "ada", { score = 5 }, { data = { tags = { 1, 2.5 }, name = "艾达\27" }, overtaken = 3 } },
  { "ban_player", "b", "bot" },
  {
    "set_entries",
    "b",
    { { player_id = 42, fields = { score = 3.5 } }, { player_id = "bot", fields = { score = 9 } } },
  },
  { "set_entry", "b", "ada", { scroe = 1 } },
  { "set_profile", "b", "ada", { name = "Ada" } },
  { "set_data", "b", 42, "x" },
  { "batch", { { "get_rank", "b", "ada" }, { "top_n", "b", 0 }, { "set_entry", "league", "ada", { score = 1 } } } },
  { "join_ladder", "ladder", "ada" },
  { "swap_places", "ladder", "bo", "ada" },
  { "get_entry", "b", "ada" },
  { "get_entry", "b", "nobody" },
  { "get_rank", "b", "ada" },
  { "top_n", "b", 5 },
  { "range", "b", 2, 3 },
  { "page", "b", { limit = 1 } },
  { "around", "b", "ada", 3 },
  { "among", "b", { "ada", 42 } },
  { "sample", "b", { first = 2, last = 2 } },
  { "count", "b" },
  { "percentile", "b", "ada" },
  { "get_band", "b", 42 },
  { "rank_for_fields", "b", { score = 4 } },
  { "estimate_rank", "b", "new", { score = 1 }, 100 },
  { "get_league", "league", "ada" },
  { "set_tier", "league", "bo", "b" },
  { "take_snapshot", "b", "rush", { at = NOON + 60 } },
  { "list_snapshots", "b", { pending = true } },
  { "correct_entry", "b", "ada", { score = 6 } },
  { "history", "b", "nobody" },
  { "revert_player", "b", 42, NOON, { preview = true } },
  { "find_player", "ada" },
  { "move_entry", "b", 42, "eu" },
  { "list_scopes", "b" },
  { "list_periods", "b" },
  { "get_period", "b" },
  { "is_banned", "b", "bot" },
  { "list_bans", "b" },
  { "unban_player", "b", "bot" },
  { "export_csv", "b", FILE },
  { "import_csv", "s2:copy", FILE },
  { "export_board", "ladder", FILE },
  { "import_board", FILE, { name = "restored" } },
  { "merge_boards", "b", "merged" },
  { "merge_realms", { "s2" }, "s1" },
  { "alter_board", "merged", { shards = 2 } },
  { "describe_board", "b" },
  { "remove_entry", "b", "ada" },
  { "erase_player", "ada" },
  { "close_board", "b" },
  { "list_unsettled", "b" },
  { "maintain", "ladder" },
  { "clear_board", "ladder" },
  { "delete_board", "merged" },
  { "list_boards" },
  { "flush" },
}

describe("the command call #processes", function()
  local server
  support.with_redis(function(_, started) server = started end)
  teardown(function() os.remove(FILE) end)

  local function answers(text)
    local path, lines = process.write_file(text), {}
    local output, status = process.shell(("%s call --url %s <%s"):format(process.command_line(), server.url, path))
    os.remove(path)
    assert.equal(0, status, output)
    for line in output:gmatch("[^\n]+") do
      lines[#lines + 1] = line
    end
    return lines
  end

  -- As JSON has it: the keys of a table that is no list are strings.
  local function comparable(value)
    if type(value) ~= "table" then return value end
    local copy = {}
    for key, inner in pairs(value) do
      copy[tostring(key)] = comparable(inner)
    end
    return copy
  end

  it("gives what Lua gives, for every method in the table", function()
    local other, lines = testing.start(), {}
    finally(function() other:stop() end)
    local lb, untried = support.open(other.config), support.merged(require("shield.leaderboard.native").methods)
    for at, call in ipairs(CALLS) do
      lines[at], untried[call[1]] = json.encode(call), nil
    end
    local found = answers(table.concat(lines, "\n") .. '\n["stats"]\n["metrics"]\n["settle", "b"]')
    for at, call in ipairs(CALLS) do
      local expected = { lb[call[1]](lb, support.unpack(call, 2)) }
      assert.is_true(expected[1] or lines[at]:find("scroe") ~= nil, lines[at] .. tostring(expected[2]))
      assert.same(comparable(expected), comparable((json.decode(found[at]))), lines[at])
    end
    assert.is_number(json.decode(found[#CALLS + 1])[2].round_trips)
    assert.matches("# TYPE", json.decode(found[#CALLS + 2])[2], 1, true)
    assert.matches("takes a function", found[#CALLS + 3], 1, true)
    untried.stats, untried.metrics, untried.settle = nil, nil, nil
    assert.same({}, untried)
  end)

  it(
    "keeps large integers and any bytes, and writes an empty list as one",
    function()
      assert.same(
        {
          "[true]",
          "[true,[]]",
          '[true,{"fields":{"score":9223372036854775807},"period":"total","status":"updated"}]',
          '[true,[{"fields":{"score":9223372036854775807},"player_id":"18446744073709551615","rank":1}]]',
          "[true]",
          '[true,{"player_ids":[{"hex":"ff00"}]}]',
          "[true,null]",
        },
        answers([[
      ["create_board", "b", {"fields": [{"name": "score", "type": "int64"}]}]
      ["top_n", "b", 1]
      ["set_entry", "b", 18446744073709551615, {"score": 9223372036854775807}, null]
      ["top_n", "b", 1]
      ["ban_player", "b", {"hex": "ff00"}]
      ["list_bans", "b"]
      ["get_entry", "b", "nobody"] ]])
      )
    end
  )

  it("takes bytes wherever an id goes, and data as it is", function()
    local found = answers([[
      ["set_entries", "b", [{"player_id": {"hex": "ff"}, "fields": {"score": 1}, "data": [{"hex": "ff"}, [] ]}] ]
      ["batch", [ ["set_data", "b", "p", {"hex": "ff"}], ["get_entry", {"name": "b"}, {"hex": "ff"}] ] ] ]])
    assert.equal("[true,1]", found[1])
    assert.matches('[true,[[true],[true,{"data":[{"hex":"ff"},[]],', found[2], 1, true)
  end)

  it("answers a wrong line with an error, and goes on", function()
    for cause, line in pairs({
      ["must be a JSON array"] = "",
      ["such as"] = '{"method": "ping"}',
      ["at column"] = '["ping"',
      ["invalid unicode"] = '["count", "\255"]',
      ["recursion limit"] = ("["):rep(1000),
      ["unknown method"] = '["get_rnak"]',
      ["fewer arguments"] = '["count", 1, 2, 3, 4, 5, 6]',
      ["must be a function"] = '["export_csv", "b", "f", {"on_progress": true}]',
      ["longer than the limit"] = '["count", "' .. ("x"):rep(17 * 1024 * 1024) .. '"]',
    }) do
      local found = answers('["count", "b"]\r\n' .. line .. '\n["count", "b"]\n')
      local outcome = json.decode(found[2])
      assert.same(
        { 3, "[true,0]", false, "invalid_args", "[true,0]" },
        { #found, found[1], outcome[1], outcome[2].code, found[3] }
      )
      assert.matches(cause, outcome[2].message, 1, true)
    end
  end)

  it("shares round trips among the lines that are waiting, and keeps their order", function()
    local pair = '["set_entry", "b", "p%d", {"score": %d}]\n["get_rank", "b", "p%d"]\n'
    local text = '["create_board", "b", {}]\n["set_entry", "b", "warm", {"score": 0}]\n["stats"]\n'
    for n = 1, 200 do
      text = text .. pair:format(n, n, n)
    end
    local found = answers(text .. '["stats"]')
    for n = 1, 200 do
      assert.equal("[true,1]", found[3 + 2 * n])
    end
    assert.is_true(json.decode(found[#found])[2].round_trips - json.decode(found[3])[2].round_trips <= 12)
  end)
end)
