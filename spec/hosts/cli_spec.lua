local json = require("dkjson")
local process = require("spec.support.process")
local support = require("spec.support")

local must, write = support.must, support.write

describe("the command line #processes", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
    must(lb:create_board("b", { period = "year" }))
    write(lb, "b", "玩家一", 300, "ada", 20, "bo", -1)
  end)

  local function run(words, input)
    local command = "echo '%s' | SHIELD_LEADERBOARD_URL=%s %s %s"
    return process.shell(command:format(input or "", server.url, process.command_line(), words))
  end

  local function status(...) return (select(2, run(...))) end
  local function decoded(words) return (json.decode((run(words .. " --format json")))) end

  it(
    "prints a table that lines up with Chinese names",
    function()
      assert.equal("rank  player_id  score\n   1  玩家一       300\n   2  ada           20", (run("top b 2")))
    end
  )

  it("deletes a board that owes a payout only with --unpaid drop", function()
    must(lb:settle("b", error))
    must(lb:close_board("b"))
    assert.matches("owes the payout of period %d+", (run("delete b --yes")))
    assert.same({ 0, {} }, { status("delete b --yes --unpaid drop"), (must(lb:list_boards())) })
  end)

  it("prints how many rows and entries an import has left out, for each reason", function()
    local folder = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. folder) end)
    must(lb:create_board("sums", { operator = "add" }))
    must(lb:ban_player("sums", "bot"))
    local import_rows = "import " .. process.write_file("player_id,score\np,1\nbot,2", folder .. "/rows.csv")
    local first, again = decoded(import_rows .. " --board sums"), decoded(import_rows .. " --board sums")
    assert.same({ imported = 2, banned = 1, ignored_lines = { ["3"] = "banned" } }, first)
    assert.same({ imported = 2, duplicate = 2 }, again)

    must(lb:set_time(1700000000))
    must(lb:create_board("old", { period = { every = "day", keep = 1 } }))
    write(lb, "old", "p", 1)
    must(lb:export_board("old", folder .. "/old.jsonl"))
    assert.same({ imported = 1, expired = 1 }, decoded("import " .. folder .. "/old.jsonl --name copy"))
  end)

  it("reads boards, periods and scopes", function()
    write(lb, { name = "b", period = 2001, scope = 7 }, "old", 1)
    assert.same({ "b" }, decoded("boards"))
    assert.same({ { rank = 2, player_id = "ada", fields = { score = 20 } } }, decoded("rank b ada"))
    assert.same({ "ada", "bo" }, support.column(decoded("around b bo 2"), "player_id"))
    assert.equal("old", decoded("top b --period 2001 --scope 7")[1].player_id)
    local shown = decoded("show b --period 2001")
    assert.same({ "packed", 0, { "7" }, 2 }, { shown.layout, shown.entries, shown.scopes, #shown.periods })
  end)

  it("keeps a player's text from becoming an escape or a formula", function()
    must(lb:set_entry("b", "=cmd|x", { score = 999 }, { data = "\27[2J\194\155\226\128\174" }))
    must(lb:set_entry("b", "\255\r\n", { score = 998 }, { data = " @SUM(1)" }))
    for _, format in ipairs({ "table", "csv", "json" }) do
      local output = run("top b --format " .. format)
      for _, bytes in ipairs({ "\27", "\194\155", "\226\128\174", "\255", "\r" }) do
        assert.falsy(output:find(bytes, 1, true), format)
      end
    end
    local csv = run("top b --format csv")
    for _, cell in ipairs({ [["'=cmd|x"]], [["' @SUM(1)"]], '"bo",-1,' }) do
      assert.truthy(csv:find(cell, 1, true), csv)
    end
    local top = decoded("top b")
    assert.same({ "\27[2J\194\155\226\128\174", { hex = "ff0d0a" } }, { top[1].data, top[2].player_id })
  end)

  it("asks before it destroys", function()
    for _, words in ipairs({ "erase ada", "close b", "delete b" }) do
      assert.same({ 5, 5 }, { status(words), status(words, "no") })
    end
    write(lb, "b", "still-open", 1)
    assert.equal(4, must(lb:count("b")))
    assert.same({ erased = 1 }, decoded("erase ada --board b --yes"))
    assert.equal(0, status("close b", "y"))
    support.fails("period_closed", "closed", lb:set_entry("b", "p", { score = 0 }))
    assert.equal(0, status("delete b", "YES"))
    assert.same({}, must(lb:list_boards()))
  end)

  it("bans, unbans, exports and imports, through a configuration file", function()
    local instance = { id = "i", package = "leaderboard.redis", config = server.config }
    local config = process.write_file(json.encode({ plugins = { instances = { instance }, bindings = { ops = "i" } } }))
    local backup, through = config .. ".jsonl", " --config " .. config .. " --binding ops"
    finally(function() process.shell("rm -f " .. config .. " " .. backup) end)
    assert.equal(0, status("ban b ada" .. through))
    assert.same({ exported = 3 }, decoded("export b " .. backup .. through))
    assert.equal(5, status("export b " .. backup))
    assert.same({ imported = 3 }, decoded("import " .. backup .. " --name copy"))
    assert.truthy(run("rank copy ada"):find("is banned"))
    assert.same({ 0, 3 }, { status("unban copy ada"), status("unban copy ada") })
    assert.same({ 2, 3 }, { must(lb:count("b")), must(lb:count("copy")) })
    assert.equal(1, status("import " .. backup))
  end)

  it("refuses to print a backup as CSV", function()
    local dir = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. dir) end)
    local output, code = run("export b " .. dir .. "/b.txt --format csv")
    assert.same({ 2, "" }, { code, (process.shell("ls -A " .. dir)) })
    assert.matches("JSON Lines", output)
  end)

  it("finds a player, and says where else they are", function()
    write(lb, { name = "b", period = 2001, scope = "eu" }, "old", 1)
    assert.matches(
      "^board +period +scope +rank +fields +hidden +data\nb +2001 +eu +1 +score=1 +false$",
      (run("player old"))
    )
    assert.same({ score = 1 }, decoded("player old --board b")[1].fields)
    local output, code = run("rank b old")
    assert.same({ 3, 3 }, { code, status("player nobody") })
    assert.matches('--period 2001 --scope "eu" (rank 1)', output, 1, true)
  end)

  it("reverts a snapshot whose live entry has been put right already", function()
    must(lb:create_board("n", { journal_s = 86400, snapshots = true }))
    support.write(lb, "n", "eve", 9000)
    must(lb:take_snapshot("n", "s", { pay = true }))
    must(lb:remove_entry("n", "eve"))
    assert.same({ 0, 0 }, { status("revert n eve 1h --yes"), must(lb:count({ name = "n", snapshot = "s" })) })
  end)

  it("shows what set, remove and revert would change, and asks first", function()
    must(lb:create_board("j", { journal_s = 86400, fields = { "score", "kills" } }))
    must(lb:set_time(os.time() - 7200))
    must(lb:set_entry("j", "p", { score = 5, kills = 2 }))
    assert.matches("period total: kills=2 score=5 -> kills=2 score=900", (run("set j p score=900")), 1, true)
    assert.same({ 5, 5, 5 }, { status("set j p score=900"), status("remove j p"), support.score(lb, "j", "p") })
    assert.same({ 0, 900 }, { status("set j p score=900", "y"), support.score(lb, "j", "p") })
    assert.same({ 0, 3 }, { status("remove j p --yes"), status("remove j p --yes") })
    assert.matches("no entry -> kills=2 score=5", (run("revert j p 1h")), 1, true)
    assert.same({ 0, 5 }, { status("revert j p 1h --yes"), support.score(lb, "j", "p") })
    assert.same({ "revert", "correction", "correction", "write" }, support.column(decoded("history j p"), "cause"))
    assert.matches(
      '^"at","period".*Z","total","","revert","","kills=2 score=5",""$',
      (run("history j p 1 --format csv"))
    )
    assert.same(
      { 2, 2, 2, 1 },
      { status("set j p 5"), status("set j p x=5"), status("revert j p 2026-12-26"), status("revert j p 3d") }
    )
  end)

  it("refuses a correction in the wrong scope before it asks", function()
    must(lb:create_board("teams", { teams = true }))
    must(lb:create_board("league", { period = "year", league = { tiers = { "low" } } }))
    write(lb, "league", "p", 1, "removed", 1)
    must(lb:remove_entry("league", "removed"))
    for words, reason in pairs({
      ["set teams p score=1"] = "needs its team",
      ["set league p score=1 --scope low:2"] = "no seat",
      ["set league stranger score=1"] = "no seat",
    }) do
      local output, code = run(words)
      assert.equal(2, code, words)
      assert.matches(reason, output)
      assert.is_nil(output:find("->", 1, true), words)
    end
    assert.same({ 0, 7 }, { status("set league removed score=7", "y"), support.score(lb, "league", "removed") })
  end)

  it("bans on all boards, and lists the bans", function()
    write(lb, "c", "p", 1)
    assert.same({ banned = "ada", boards = { "b", "c" } }, decoded("ban --all-boards ada"))
    assert.same({ { board = "b", player_id = "ada" }, { board = "c", player_id = "ada" } }, decoded("bans"))
    assert.same({ 0, 3, {} }, { status("unban --all-boards ada"), status("unban --all-boards ada"), decoded("bans b") })
    assert.same({ 2, 2 }, { status("ban ada"), status("ban --all-boards b ada") })
  end)

  it("reads snapshots, groups and teams, and says what is unpaid", function()
    must(lb:create_board("league", { period = "year", league = { tiers = { "low" } }, snapshots = true }))
    must(lb:create_board("teams", { teams = true }))
    write(lb, "league", "p", 1, "q", 2)
    must(lb:take_snapshot("league", "s"))
    write(lb, "league", "p", 3)
    write(lb, { name = "teams", scope = "lions" }, "p", 1, "q", 2)
    assert.same({ "p", "q" }, support.column(decoded("top league --player q"), "player_id"))
    assert.same({ 2, "s" }, { decoded("rank league p --snapshot latest")[1].rank, decoded("snapshots league")[1].id })
    assert.same({ 3, 2 }, { status("top league --player p --snapshot nope"), status("top league") })
    assert.equal(3, decoded("rank teams lions --teams")[1].fields.score)
    assert.same({ 30, 2 }, { decoded("show league").league.size, decoded("show league --player p").entries })
    for _, year in ipairs({ 2001, 2002, 2003, 2900 }) do
      write(lb, { name = "b", period = year }, "old", 1)
    end
    must(lb:set_time(1050000000))
    lb:settle("b", function(_, about) return about.id == "2001" end)
    assert.same(
      { ["2001"] = "paid", ["2002"] = "paying", ["2003"] = "unpaid", [os.date("!%Y")] = "open", ["2900"] = "upcoming" },
      decoded("show b").period_states
    )
    assert.same({ "2002", "2003" }, support.column(decoded("unsettled"), "id"))
  end)

  it("exports a ranking by the file's ending, and imports CSV", function()
    local dir = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. dir) end)
    must(lb:set_entry("b", "1234567890123456789", { score = 7 }, { data = { name = "=1+1", code = "007" } }))
    must(lb:create_board("copy"))
    assert.same({ exported = 4 }, decoded("export b " .. dir .. "/b.CSV"))
    assert.same({ imported = 4 }, decoded("import " .. dir .. "/b.CSV --board copy"))
    assert.same(must(lb:top_n("b", 9)), must(lb:top_n("copy", 9)))
    assert.matches("without --board", (run("import " .. dir .. "/b.CSV")), 1, true)
    assert.equal(2, status("import " .. dir .. "/b.CSV --encoding gbk"))
    assert.same({ exported = 4 }, decoded("export b " .. dir .. "/b.xlsx"))
    local sheet = process.shell("unzip -p " .. dir .. "/b.xlsx xl/worksheets/sheet1.xml")
    for _, cell in ipairs({
      "<t>1234567890123456789</t>",
      "<t>007</t>",
      "<t>=1+1</t>",
      "<t>玩家一</t>",
      "<v>300</v>",
    }) do
      assert.matches(cell, sheet, 1, true)
    end
    assert.same({ nil, "b.CSV\nb.xlsx" }, { sheet:find("<f>"), (process.shell("ls -A " .. dir)) })
  end)

  it("never shows a password that is in the wrong place", function()
    local url = "redis://:hunter2@127.0.0.1:" .. server.port
    for _, words in ipairs({
      "URL",
      "URL boards",
      "boards URL",
      "top URL",
      "top b URL",
      "rank b URL",
      "ban b URL",
      "erase URL",
      "import URL",
      "top b --period URL",
      "top b --scope=URL",
      "boards --format URL",
      "boards --yes=URL",
      "boards --urlURL",
      "boards --config URL",
      "top unix:///tmp/none?pass=hunter2",
      "boards --url redis://:two hunter2@127.0.0.1",
      "boards --password hunter2",
      "boards --password=hunter2",
      "boards --binding game:hunter2",
    }) do
      local output, code = run((words:gsub("URL", url)))
      assert.same({ 2, nil }, { code, (output:find("hunter2")) }, words .. ": " .. output)
    end
    assert.matches("--url", (run("top " .. url)), 1, true)
    assert.matches("--perod", (run("top b --perod 2001")), 1, true)
    assert.same({ 0, 0 }, { status("boards --url=" .. server.url), status("ban b -- redis://a-player") })
  end)

  it("says by its exit code what went wrong", function()
    assert.same({ 3, 3, 3 }, { status("top typo"), status("ban typo p"), status("rank b nobody") })
    assert.same({ "b" }, must(lb:list_boards()))
    assert.same({ 2, 2, 2 }, { status("top b 0"), status("top b --period soon"), status("boards --binding nope") })
    local output, code = run("boards --url redis://:hunter2@127.0.0.1:" .. process.free_port())
    assert.same({ 4, nil }, { code, (output:find("hunter2")) })
  end)

  it("sets only the fields that it is given, whatever is written while it asks", function()
    local folder = process.shell("mktemp -d")
    finally(function() process.shell("rm -r " .. folder) end)
    must(lb:create_board("two", { operator = "add", fields = { "score", "kills" } }))
    must(lb:set_entry("two", "ada", { score = 5, kills = 1 }))
    process.shell(("mkfifo %s/answer"):format(folder))
    local command = "%s --url %s set two ada score=7 <>%s/answer"
    local asking = process.start_command(command:format(process.command_line(), server.url, folder))
    assert.matches("score=7", asking:line())
    must(lb:set_entry("two", "ada", { kills = 10 }))
    process.write_file("y\n", folder .. "/answer")
    asking:finish()
    assert.same({ score = 7, kills = 11 }, must(lb:get_entry("two", "ada")).fields)
  end)

  it("merges under an id, and refuses a new id that is too long or a realm that is not there", function()
    write(lb, "s2:b", 1, 5)
    local ids = process.write_file("realm,player_id,new_id\ns2,1," .. ("x"):rep(257))
    finally(function() os.remove(ids) end)
    assert.matches("256", (run("merge s2 --into s1 --yes --ids " .. ids)))
    assert.equal(3, status("merge typo --into s1 --yes"))
    assert.equal(0, status("merge s2 --into s1 --yes --merge-id night"))
    assert.matches("--merge-id", (run("merge s2 --into s1 --yes")), 1, true)
  end)
end)
