local process = require("spec.support.process")
local support = require("spec.support")

local fails, must = support.fails, support.must
local BOM = "\239\187\191"

describe("CSV", function()
  local lb, path
  support.with_redis(function(proxy)
    lb, path = proxy, os.tmpname()
  end)
  after_each(function() os.remove(path) end)

  local function import(text, options, board)
    return lb:import_csv(board or "b", process.write_file(text, path), options)
  end
  local function entries(board) return must(lb:top_n(board or "b", 10000)) end
  local function exported(board)
    must(lb:export_csv(board or "b", path))
    return process.read_file(path)
  end

  it("is written with a byte-order mark, a column for each key, and no formula", function()
    must(lb:set_entry("b", "007", { score = 2.5 }, { data = { name = "艾达" } }))
    must(lb:set_entry("b", "=1+1", { score = -1 }, { data = { name = "@x", rank = 7 } }))
    assert.equal(
      BOM .. '"rank","player_id","score","name","data.rank"\n1,007,2.5,"艾达",""\n2,"\'=1+1",-1,"\'@x",7\n',
      exported()
    )
    fails("board_not_found", "typo", lb:export_csv("typo", path))
    fails("io_failed", "cannot write", lb:export_csv("b", path .. "/below"))
  end)

  it("marks a player, but no column, that is named like a row of totals", function()
    must(lb:set_entry("b", "Total", { score = 2 }, { data = { total = "sum" } }))
    assert.equal(BOM .. '"rank","player_id","score","total"\n1,"\'Total",2,"sum"\n', exported())
    must(import(exported(), nil, "copy"))
    assert.same(entries(), entries("copy"))
  end)

  for tiebreak in ("player_id earliest latest"):gmatch("%S+") do
    it("comes back whole, whatever the texts, with ties by " .. tiebreak, function()
      local fields = { { name = "Rank", type = "int64" }, "a", "A" }
      local texts =
        { "007", "12", "'12", "=x", "'=x", " a ", "a\r\nb", "TRUE", '"q"', "[1]", "1.5E+9", "42.0", "a,b", "'" }
      local datas =
        { {}, "text", 5, { 1, 2 }, { [""] = "", name = 1, Name = true, ["data.x"] = { a = 0.1 }, ["=k"] = 1e21 } }
      for _, name in ipairs({ "b", "copy" }) do
        must(lb:create_board(name, { fields = fields, tiebreak = tiebreak, shards = 3 }))
      end
      for n, text in ipairs(texts) do
        must(lb:set_entry("b", text, { a = n % 2 }, { data = { text = text } }))
        must(lb:set_entry("b", "\255" .. n, { Rank = "9007199254740993", A = 1e300 }, { data = datas[n] }))
      end
      assert.equal(2 * #texts, must(import(exported(), nil, "copy")))
      assert.same(entries(), entries("copy"))
    end)
  end

  it("has no limit of rows, reports progress, and reads snapshots", function()
    must(lb:create_board("b", { snapshots = true, ranking = "competition" }))
    support.fill(lb, "b", 10241, function(n) return n % 7 end)
    must(lb:take_snapshot("b", "s"))
    must(lb:clear_board("b"))
    local last
    local options = { on_progress = function(...) last = { ... } end }
    assert.equal(10241, must(lb:export_csv({ name = "b", snapshot = "s" }, path, options)))
    assert.same({ 10241, 10241 }, last)
    assert.equal('\n8779,"p10003",0\n', process.read_file(path):sub(-17))
    last = nil
    assert.same({ 10241, { 10241, 10241 } }, { must(lb:import_csv("b", path, options)), last })
    assert.same(entries({ name = "b", snapshot = "s" }), entries())
  end)

  for form, case in pairs({
    ["any order and letter case"] = { "Name,SCORE,Rank,Player_ID\n艾达,5,1,007\nBo,4,2,b" },
    ["Windows line ends and a mark"] = { BOM .. "player_id,score,name\r\n007,5,艾达\r\nb,4,Bo\r\n" },
    ["a mark from each of several saves"] = { BOM:rep(3) .. '"player_id",score,name\n007,5,艾达\nb,4,Bo' },
    ["spaces, empty rows and columns"] = {
      '\n,,,\nplayer_id , score, name,\n\n 007, 5.0, "艾达",,\n,,,\nb,+4.0E+00,Bo\n\n',
    },
    ["semicolons"] = { "sep=;\nplayer_id;score;name\r007;5,0;艾达\rb;4;Bo" },
    ["tabs, a title and other spellings"] = {
      'Week 52: "final\n\nBy, ops\nPlayer ID\tS core\tname\n="007"\t５\t艾达\nb\t="4"\tBo',
    },
    ["bars, and a first column with no name"] = { "|player_id|score|name\n0|007|5|艾达\n1|b|4|Bo" },
    ["short rows"] = { "player_id,score,name,note\n007,5,艾达\nb,4,Bo" },
    ["a delimiter of its own"] = { "player_id:score:name\n007:5:艾达\nb:4:Bo", { delimiter = ":" } },
    ["other names"] = {
      "排名,玩家ID,分数,昵称\n1,007,5,艾达\n2,b,4,Bo",
      { columns = { ["玩家 id"] = "player_id", ["分数"] = "score", ["昵称"] = "name", ["排名"] = false } },
    },
    ["GBK"] = {
      "uid\tscore\tname\n007\t5\t\176\172\180\239\nb\t4\tBo",
      { encoding = "GBK", id_column = "UID" },
    },
    ["UTF-16 with tabs"] = {
      "\255\254"
        .. ("player_id\tscore\tname\n007\t5\t"):gsub(".", "%0\0")
        .. "\126\130\190\143"
        .. ("\nb\t4\tBo"):gsub(".", "%0\0"),
    },
  }) do
    it("is read with " .. form, function()
      assert.equal(2, must(import(case[1], case[2])))
      local first, second = support.unpack(entries())
      assert.same({ "007", 5, "b", 4 }, { first.player_id, first.fields.score, second.player_id, second.fields.score })
      assert.same({ "艾达", "Bo" }, { first.data.name or first.data.Name, second.data.name or second.data.Name })
    end)
  end

  local START = "player_id,score\r\n\r\nok,1\r\n"
  for cause, case in pairs({
    ["rounded or reformatted"] = { 4, START .. "7.65612E+16,1" },
    ["a row of totals"] = { 4, START .. "Grand Total,1" },
    ["put a ' before it"] = { 4, START .. "合 计,1" },
    ["totals; remove the row"] = { 4, START .. "汇总,1" },
    ["looks like a row"] = { 4, START .. "Gilde 1 Ergebnis,1" },
    ["sums the other rows"] = { 4, "player_id,score\np1,1\np2,4\nΣ,5\n" },
    ["the error of a formula"] = { 4, START .. "#N/A,1" },
    ["is on line 3 too"] = { 5, START .. "p,1\nok,2" },
    ["a spreadsheet has rounded or"] = { 2, "player_id;score\n12.345;1" },
    ['pass the option decimal = "." or ","'] = { 2, "player_id\tscore\np\t12.500\nq\t980" },
    ["as line 2 has"] = { 3, "player_id;score\np;1,5\nq;1.5" },
    ["as the option decimal says"] = { 2, "player_id;score\np;1,5", { decimal = "." } },
    ["pass the option scopes"] = { 1, "player_id,Scope,score\np,eu,1" },
    ["needs a column named scope"] = { 1, "player_id,score\np,1", { scopes = true } },
    ["a quote is opened"] = { 2, 'player_id,score,name\rp,1,"Big\rq,2,"Small\r' },
    ["is not a number"] = { 4, START .. "p,DNF" },
    ["have a separator of thousands"] = { 4, START .. 'p,"1,234"' },
    ["shows every digit"] = { 4, START .. "p,1.23457E+12" },
    ["has no name"] = { 4, START .. "p,1,234" },
    ["no value in any field"] = { 4, START .. "p," },
    ["never closed"] = { 4, START .. '"p,1\nq,2\n' },
    ["opened here"] = { 4, START .. '"Big,1\n"Small",2\nq,3' },
    ["has rounded; give"] = { 4, START .. "p,1.23457E12" },
    ["that column a format"] = { 4, START .. "p,1.23457e+12" },
    ["make that column text"] = { 4, START .. "-7.65612E16,1" },
    ["a workbook"] = { 1, "PK\3\4\20\0\0\0" },
    ["quote left open"] = { 4, START .. '"' .. ("p,1\n"):rep(300000) },
    ["option encoding"] = { 4, START .. "\176\172\180\239,1" },
    ["1 to 256 bytes"] = { 4, START .. ",1" },
    ["may be a fraction"] = { 2, "player_id,score\np,1.234" },
    ["none of the first 20 rows"] = { 1, ("Results\n"):rep(20) .. "player_id,score" },
    ["clash"] = { 1, "player_id,score,Name,NAME" },
    ["named after a field"] = { 1, "player_id,scroe\np,1" },
    ["empty"] = { 1, "" },
    ["the file is empty"] = { 1, BOM .. BOM },
    ["names the columns"] = { 1, "\132\49\149\51", { encoding = "gb18030" } }, -- only that encoding's mark
    ["is not UTF-8"] = { 1, BOM .. BOM .. "\225player_id,score" },
    ["16384"] = { 2, "player_id,score,name\np,1," .. ("x"):rep(16384) },
  }) do
    it("is refused whole, with its line and the cause: " .. cause, function()
      fails("io_failed", { ("line %d:"):format(case[1]), cause }, import(case[2], case[3]))
      assert.same({}, must(lb:list_boards()))
    end)
  end

  for cells, expected in pairs({
    ["47,5;12.500;1.250.000,25"] = { 1250000.25, 12500, 47.5 },
    ["12.500;0.5"] = { 12.5, 0.5 },
    ["1,250,000;12,500;12,50,001"] = { 1250001, 1250000, 12500 },
    ["12 500;1\194\160000;2'000;(3);\226\136\1464;5-"] = { 12500, 2000, 1000, -3, -4, -5 },
    ["4,725E+01;,5"] = { 47.25, 0.5 },
  }) do
    it("settles from the whole column how it writes " .. cells, function()
      local lines = { "player_id;score" }
      for cell in cells:gmatch("[^;]+") do
        lines[#lines + 1] = "p" .. #lines .. ";" .. cell
      end
      must(import(table.concat(lines, "\n")))
      assert.same(expected, support.column(entries(), "score"))
    end)
  end

  it("takes the option decimal for a column that reads two ways, and writes no such column", function()
    must(import("player_id;score;ratio\np;12.500;0,25", { decimal = "," }))
    must(import("player_id;score\nq;61.125", { decimal = "." }))
    assert.same({ { 12500, 61.125 }, { ratio = 0.25 } }, { support.column(entries(), "score"), entries()[1].data })
    must(import(exported(), nil, "copy"))
    assert.same(entries(), entries("copy"))
  end)

  it("is refused if a field with no column would become 0", function()
    local file = "player_id,score,seconds (s)\np,5,40"
    for _, operator in ipairs({ "set", "best" }) do
      must(lb:create_board(operator, { operator = operator, fields = { "score", "seconds" } }))
      fails("io_failed", { "line 1", 'field "seconds" has no column' }, import(file, nil, operator))
    end
    fails("io_failed", "seconds", import(file, { operator = "add", columns = { secs = "seconds" } }, "set"))
    must(import(file, { columns = { ["seconds (s)"] = "seconds" } }, "set"))
    assert.same({ score = 5, seconds = 40 }, entries("set")[1].fields)
  end)

  for kind, definition in pairs({
    ["a board"] = {},
    ["shards"] = { shards = 3 },
    ["a league"] = { period = "year", league = { tiers = { "a" }, size = 5, promote = 0, demote = 0 } },
  }) do
    it("keeps the other keys of the data, on " .. kind, function()
      must(lb:create_board("b", support.merged(definition, { operator = "add" })))
      must(lb:set_entry("b", "p", { score = 1 }, { data = { name = "Ada", note = "old" } }))
      must(import("player_id,score,note,extra\np,1,new,\nq,1,first,\nq,1,,second"))
      assert.same({ name = "Ada", note = "new" }, must(lb:get_entry("b", "p")).data)
      assert.same({ note = "first", extra = "second" }, must(lb:get_entry("b", "q")).data)
    end)
  end

  for _, profiles in ipairs({ true, "realm" }) do
    it("has every scope and the profiles, and brings them back, with profiles = " .. tostring(profiles), function()
      for _, name in ipairs({ "s1:b", "s2:b" }) do
        must(lb:create_board(name, { profiles = profiles, operator = "add", shards = 2 }))
      end
      support.write(lb, "s1:b", "p", 1)
      must(lb:set_entry({ name = "s1:b", scope = "007" }, "p", { score = 3 }, { data = { scope = "own" } }))
      support.write(lb, { name = "s1:b", scope = "Total" }, "q", 2, "r", 9)
      must(lb:set_profile("s1:b", "p", { name = "艾达" }))
      assert.equal(4, must(lb:export_csv("s1:b", path, { scopes = true })))
      local lines = { '"rank","player_id","scope","score","profile.name","data.scope"', '1,"p","",1,"艾达",""' }
      local later = { '1,"p",007,3,"艾达","own"', '1,"r","\'Total",9,"",""', '2,"q","\'Total",2,"",""' }
      assert.equal(BOM .. table.concat(support.joined(lines, later), "\n") .. "\n", process.read_file(path))

      must(lb:set_profile("s2:b", "p", { name = "old", title = "kept" }))
      local shuffled = table.concat({ lines[1], later[2], later[1], lines[2], later[3] }, "\n")
      assert.equal(4, must(import(shuffled, { scopes = true }, "s2:b")))
      assert.same(
        { true, 4, { [2] = "duplicate", [3] = "duplicate", [4] = "duplicate", [5] = "duplicate" } },
        { import(shuffled, { scopes = true }, "s2:b") }
      )
      local own = must(lb:get_entry({ name = "s2:b", scope = "007" }, "p"))
      assert.same(
        { 3, { scope = "own" }, { name = "艾达", title = "kept" } },
        { own.fields.score, own.data, own.profile }
      )
      assert.same({ 9, 2 }, support.column(entries({ name = "s2:b", scope = "Total" }), "score"))
      fails("invalid_args", "every scope", lb:export_csv({ name = "s1:b", scope = "007" }, path, { scopes = true }))
    end)
  end

  it("is bound by the board's rules, which are checked before anything is written", function()
    must(lb:create_board("b", { operator = "add", max_attempts = 1, fields = { { name = "score", max = 9 } } }))
    fails("out_of_range", { "line 3002", "max is 9" }, import("player_id,score\n" .. ("p,1\n"):rep(3000) .. "p,10"))
    assert.same({ true, 3, { [4] = "no_attempts" } }, { import("player_id,score\np,1\nq,1\np,2") })
    fails("invalid_args", "encoding", import("", { encoding = "ansi" }))
    fails("invalid_args", "delimiter", import("", { delimiter = ";;" }))
    fails("io_failed", "regular file", lb:import_csv("b", "/dev/null"))
    must(lb:close_board("b"))
    fails("period_closed", "closed", import("player_id,score\nr,1"))
  end)

  it("follows a player who has changed teams, and counts once", function()
    local old, new = { name = "b", scope = "old" }, { name = "b", scope = "new" }
    must(lb:create_board("b", { teams = true, operator = "add" }))
    must(lb:set_entry(old, "p", { score = 1 }))
    must(lb:move_entry(old, "p", "new"))
    must(import("player_id,score\np,100", nil, old))
    assert.same({ true, 1, { [2] = "duplicate" } }, { import("player_id,score\np,100", nil, old) })
    assert.same({ {}, 101 }, { entries(old), entries(new)[1].fields.score })
  end)

  it("leaves the profile alone where a row does not count, unless it finishes an interrupted import", function()
    local function name(player)
      must(lb:set_entry("b", player, { score = 0 }))
      return (must(lb:get_entry("b", player)).profile or {}).name
    end
    local text = "player_id,score,profile.name\nrenamed,1,A\nerased,2,B\nbanned,3,C"
    must(lb:create_board("b", { profiles = true, operator = "add" }))
    must(lb:ban_player("b", "banned"))
    must(import(text))
    must(lb:set_profile("b", "renamed", { name = "New" }))
    must(lb:erase_player("erased"))
    must(import(text))
    must(lb:unban_player("b", "banned"))
    assert.same({ "New" }, { name("renamed"), name("erased"), name("banned") })

    must(lb:set_profile("b", "full", { motto = ("x"):rep(16000) }))
    text = "player_id,score,profile.name\nfull,1," .. ("y"):rep(1000)
    fails("io_failed", "larger than the limit", import(text))
    must(lb:set_profile("b", "full", nil))
    must(import(text))
    assert.equal(1000, #name("full"))
  end)

  it("keeps the data of a losing row from the player's later rows", function()
    must(lb:create_board("b", { operator = "best" }))
    must(lb:set_entry("b", "p", { score = 50 }, { data = { replay = "r50" } }))
    must(import("player_id,score,replay,note\np,10,r10,\np,60,,ok"))
    assert.same({ replay = "r50", note = "ok" }, entries()[1].data)
  end)

  it("knows a file again with an empty last column, and however the column of ids is named", function()
    must(lb:create_board("b", { operator = "add" }))
    must(import("uid,score\np,10", { id_column = "uid" }))
    must(import("uid,score,\np,10,", { id_column = "uid" }))
    must(import("uid,score\np,10", { columns = { uid = "player_id", absent = false } }))
    assert.equal(10, entries()[1].fields.score)
  end)

  it("counts once by its rows, or by import_id, also after it was interrupted", function()
    must(lb:create_board("b", { operator = "add" }))
    local file = "player_id,score\n" .. ("p,1\n"):rep(1500)
    fails("handler_failed", "stop", import(file, { on_progress = function() error("stop") end }))
    must(import((file:gsub("\n", "\r\n"))))
    assert.equal(1500, support.score(lb, "b", "p"))
    local stop = { import_id = "fix", on_progress = function() error("stop") end }
    fails("handler_failed", "stop", import("player_id,score\nq,1\nq,2", stop))
    must(import("player_id,score\nr,5\nq,1\nq,2\nq,4", { import_id = "fix" }))
    assert.same({ true, 1, { [2] = "duplicate" } }, { import("player_id,score\ns,1", { import_id = "fix" }) })
    assert.same({ 1500, 7, 5 }, support.column(entries(), "score"))
  end)

  it("is another import if the same cells are in other columns, or go by another operator", function()
    must(lb:create_board("b", { operator = "add", fields = { { name = "wins", type = "int64" }, "losses" } }))
    must(import("player_id,wins\np,9007199254740993.0"))
    must(import("player_id,wins\np,2"))
    must(import("player_id,losses\np,2"))
    must(import("player_id,losses\np,3"))
    assert.same(5, entries()[1].fields.losses)
    assert.matches(",9007199254740995,", exported())
    must(import("player_id,losses\np,2", { operator = "update" }))
    assert.equal(2, entries()[1].fields.losses)
  end)

  it("names the import_id under which a corrected file counts only the rows that are left", function()
    must(lb:create_board("b", { operator = "add", fields = { { name = "score", bits = 8 } } }))
    support.write(lb, "b", "full", 250)
    local _, err = import("player_id,score\np,1\nfull,10\nq,2")
    must(import("player_id,score\nq,2\nfull,5\np,1", { import_id = err.message:match('import_id = "(%x+)"') }))
    assert.same({ 255, 2, 1 }, support.column(entries(), "score"))
  end)

  it("reads back an id whose last word names a total", function()
    must(lb:set_entry("b", "Dim Sum", { score = 1 }))
    assert.equal(1, must(import(exported(), nil, "copy")))
    assert.equal("Dim Sum", entries("copy")[1].player_id)
  end)
end)
