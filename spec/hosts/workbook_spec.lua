local json = require("dkjson")
local process = require("spec.support.process")
local support = require("spec.support")

local must = support.must

describe("the command line's spreadsheets #processes", function()
  local lb, server, folder, path
  support.with_redis(function(...)
    lb, server = ...
    must(lb:create_board("b", { profiles = true }))
    folder = process.shell("mktemp -d")
    path = folder .. "/rows.xlsx"
  end)
  after_each(function() process.shell("rm -r " .. folder) end)

  local function run(words, before)
    return process.shell(("%s %s --url %s %s"):format(before or "", process.command_line(), server.url, words))
  end
  local function import(sheets, words, before)
    assert.same(
      { "", 0 },
      { process.shell(("python3 spec/support/workbook.py %s '%s'"):format(path, json.encode(sheets))) }
    )
    return run(("import %s --board b %s"):format(path, words or ""), before)
  end
  local function entries(board) return must(lb:top_n(board or "b", 99)) end

  it("shows profiles, and reads the workbook that it wrote", function()
    local texts = { "1234567890123456789", "007", "=1+1", '="x"', "=1.5", "a\nb", "-5", "Total", "1.2340", "#N/A" }
    local scores = { 1.234, -61.125, 1e21, 0.1 + 0.2, 2 ^ 53, 1e-7, 5, 12.5, -1234567890123456, 0 }
    for n, text in ipairs(texts) do
      must(
        lb:set_entry(
          { name = "b", scope = n % 2 == 0 and text or nil },
          text,
          { score = scores[n] },
          { data = { text = text, n = scores[n] } }
        )
      )
      must(lb:set_profile("b", text, { name = "艾达" .. n }))
    end
    assert.matches("profile.name\n.*艾达3", (run("top b 1")))
    assert.matches("艾达3", (run("player =1+1")))
    assert.same({ name = "艾达3" }, json.decode((run("top b 1 --format json")))[1].profile)
    must(lb:create_board("copy", { profiles = true }))
    run("export b " .. path .. " --scopes")
    assert.matches("imported +10", (run("import " .. path .. " --board copy --scopes")))
    for _, scope in ipairs(support.joined({ false }, must(lb:list_scopes("b")))) do
      assert.same(entries({ name = "b", scope = scope or nil }), entries({ name = "copy", scope = scope or nil }))
    end
  end)

  it("finds the sheet and the header, and tells numbers from text", function()
    local rows = { { "第52周" }, {}, { "玩家ID", "分数", "ratio" }, { 42, 1.234, 0.5 }, { "007", "47,5", "12" } }
    local output, status =
      import({ Notes = { { "read me" } }, Scores = rows }, "--column 玩家ID=player_id --column 分数=score")
    assert.equal(0, status, output)
    local first, second = support.unpack(entries())
    assert.same(
      { "007", 47.5, "42", 1.234 },
      { first.player_id, first.fields.score, second.player_id, second.fields.score }
    )
    assert.same({ { ratio = "12" }, { ratio = 0.5 } }, { first.data, second.data })
  end)

  local HEADER = { "player_id", "score" }
  for cause, row in pairs({
    ["rounded or reformatted"] = { 1234567890123456789, 1 },
    ["the error of a formula"] = { { "e", "#N/A" }, 1 },
    ["is not a number"] = { "p", { "e", "#DIV/0!" } },
    ["is a date"] = { { "d", "2026-01-02T00:00:00" }, 1 },
    ["a formula has no value"] = { "p", { "f", "1+1" } },
    ["option decimal"] = { "p", "12.500" },
    ["shows every digit"] = { "p", 12345678901234567 },
  }) do
    it("refuses a workbook with its row and the cause: " .. cause, function()
      local output, status = import({ Sheet = { HEADER, { "a\nb", 2.5 }, {}, row } })
      assert.matches(path .. '": line 4: ', output, 1, true)
      assert.matches(cause, output, 1, true)
      assert.same({ 1, {} }, { status, entries() })
    end)
  end

  it("needs to be told which of two sheets with players is meant", function()
    local sheets = { One = { HEADER, { "p", 1 } }, Two = { HEADER, { "q", 2 } } }
    assert.matches("pick one with --sheet", (import(sheets)), 1, true)
    import(sheets, "--sheet Two")
    assert.same({ "q" }, support.column(entries(), "player_id"))
  end)

  it("refuses a workbook that unpacks to too much, in little memory, and a file that is none", function()
    assert.matches("limit of 512 MiB", (import({ Sheet = 513 }, "", "ulimit -d 65536;")), 1, true)
    process.write_file("player_id,score\np,1", path)
    assert.matches("no .xlsx workbook", (run("import " .. path .. " --board b")), 1, true)
  end)

  it("keeps a scope that looks like a number", function()
    must(lb:set_entry({ name = "b", scope = "1.5" }, "ada", { score = 1 }))
    must(lb:create_board("copy"))
    assert.equal(0, select(2, run("export b --scopes " .. path)))
    assert.equal(0, select(2, run("import --board copy --scopes " .. path)))
    assert.same({ "1.5" }, must(lb:list_scopes("copy")))
  end)
end)
