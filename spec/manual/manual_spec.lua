local json = require("dkjson")
local manual = require("spec.support.manual")
local process = require("spec.support.process")
local support = require("spec.support")

local ROOT = process.shell("pwd")
local SKYNET, OPENRESTY, PLUGIN = "docs/skynet.md", "docs/openresty.md", "docs/shield-plugin.md"

local pages = {}
for index, path in ipairs(manual.paths()) do
  pages[index] = manual.read(path)
end

local function contains(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

describe("the manual's examples #processes", function()
  local server, folder
  support.with_redis(function(_, started) server = started end)
  before_each(function() folder = process.shell("mktemp -d") end)
  after_each(function() process.shell("rm -rf " .. folder) end)

  -- Runs the page in an empty folder, checks each example, and returns their reports.
  local function check(page)
    local shows_commands = process.read_file(page.path):find("\n$ shield-leaderboard", 1, true)
    local programs = shows_commands and process.built("cli", "bin") or folder
    local output = process.run(
      "require('spec.support.manual_run')(given.path, given.port, given.in_skynet)",
      { path = ROOT .. "/" .. page.path, port = server.port, in_skynet = page.path == SKYNET },
      ("cd %s && PATH='%s':$PATH SHIELD_LEADERBOARD_URL=%s"):format(folder, programs, server.url)
    )
    local reports, examples = json.decode(output), manual.examples(page)
    assert.equal(#examples, #reports, output)
    for index, example in ipairs(examples) do
      local place, printed = page.path .. ":" .. example.line, table.concat(reports[index].printed, "\n")
      -- Most examples leave out the check of `ok`. So a call may fail only where the example shows its error.
      for _, failure in ipairs(reports[index].failures) do
        assert.truthy(printed:find(failure.code, 1, true), place .. " hides " .. failure.text)
      end
      assert.equal(table.concat(manual.expected_output(example), "\n"), printed, place)
    end
    return reports
  end

  -- A method is described under a heading that is its name.
  local function check_methods(page, reports)
    for _, method in ipairs(manual.methods()) do
      local is_shown = false
      for index, example in ipairs(manual.examples(page)) do
        local report = reports[index]
        if example.anchor == method and contains(report.called, method) and #report.printed > 0 then is_shown = true end
      end
      assert.equal(page.anchors[method] == true, is_shown, method .. " needs an example that calls it and prints")
    end
  end

  for _, page in ipairs(pages) do
    local has_own_spec = page.path == OPENRESTY or page.path == PLUGIN
    -- skynet bundles Lua 5.4 or later.
    local can_run = page.path ~= SKYNET or support.has_integers
    local has_method = false
    for _, method in ipairs(manual.methods()) do
      has_method = has_method or page.anchors[method]
    end
    if (has_method or #manual.examples(page) > 0) and can_run and not has_own_spec then
      it("print what they say in " .. page.path, function() check_methods(page, check(page)) end)
    end
  end

  it("answer a request under nginx in " .. OPENRESTY, function()
    local examples = manual.examples(manual.read(OPENRESTY))
    assert.equal(1, #examples)
    local module = 'return { init = function() require("shield.leaderboard.resty") end, init_worker = function() end,'
      .. "top = function()\n%s\nend }"
    process.write_file(module:format(manual.text(examples[1], server.port)), folder .. "/board.lua")
    process.write_file(process.read_file("examples/openresty/nginx.conf"), folder .. "/nginx.conf")

    local nginx = require("spec.support.nginx")(folder, server.url)
    local status, body = nginx.send("/top")()
    assert.equal("", nginx.stop())
    assert.same({ 200, (json.decode(manual.expected_output(examples[1])[1])) }, { status, body })
  end)

  it("print what they say in the plugin's host in " .. PLUGIN, function()
    local examples = manual.examples(manual.read(PLUGIN))
    assert.equal(1, #examples)
    local script = process.write_file(manual.text(examples[1], server.port), folder .. "/script.lua")
    -- The host first checks the C interface, which needs this key. Then it runs the script in two Lua states.
    support.raw(server, "SET", "not-a-board", "x")
    local output, status = process.shell(("%s %d %s"):format(process.plugin_host(), server.port, script))

    local expected = table.concat(manual.expected_output(examples[1]), "\n")
    assert.same({ expected .. "\n" .. expected, 0 }, { output:gsub("\t", " "), status })
  end)
end)

describe("the manual", function()
  -- With the specs above, this gives every method an example that is run.
  it("describes each method on one page, to which the index leads", function()
    local index, methods = process.read_file("docs/api.md"), manual.methods()
    assert.is_true(contains(methods, "set_entry"))
    for _, method in ipairs(methods) do
      local places = {}
      for _, page in ipairs(pages) do
        if page.anchors[method] then places[#places + 1] = page.path:gsub("^docs/", "") .. "#" .. method end
      end
      assert.equal(1, #places, method .. " needs one heading")
      assert.truthy(index:find("(" .. places[1] .. ")", 1, true), "docs/api.md has no link to " .. places[1])
    end
  end)

  it("has types for every method that there is", function()
    local methods, untyped = manual.methods(), {}
    for name in pairs(require("shield.leaderboard.native").methods) do
      if not contains(methods, name) then untyped[#untyped + 1] = name end
    end
    assert.same({}, untyped)
  end)

  it("lists every page in the README", function()
    local readme, unlisted = process.read_file("README.md"), {}
    for _, page in ipairs(pages) do
      local is_listed = page.path == "README.md" or readme:find("(" .. page.path .. ")", 1, true)
      if not is_listed then unlisted[#unlisted + 1] = page.path end
    end
    assert.same({}, unlisted)
  end)

  local function leads_somewhere(page, target)
    local file, anchor = target:match("^([^#]*)#?(.*)$")
    local path = file == "" and page.path or page.path:match("^(.-)[^/]*$") .. file
    local handle = io.open(path)
    if not handle then return false end
    handle:close()
    return anchor == "" or manual.read(path).anchors[anchor] == true
  end

  it("has no broken link or anchor", function()
    local checked, broken, all = 0, {}, support.joined(pages)
    for path in pairs(manual.translations()) do
      all[#all + 1] = manual.read(path)
    end
    for _, page in ipairs(all) do
      for _, link in ipairs(page.links) do
        if not link.target:find("^%a+://") then
          checked = checked + 1
          if not leads_somewhere(page, link.target) then
            broken[#broken + 1] = ("%s:%d: %s"):format(page.path, link.line, link.target)
          end
        end
      end
    end
    assert.is_true(checked > 0)
    assert.equal("", table.concat(broken, "\n"))
  end)
end)

describe("a Chinese page", function()
  local function code_of(path)
    local blocks = {}
    for at, block in ipairs(manual.read(path).blocks) do
      blocks[at] = block.language .. "\n" .. table.concat(block.lines, "\n")
    end
    return blocks
  end

  -- The marks that start its headings, items and rows, and all that it sets as code within a line.
  local function shape_of(path)
    local text, marks, quoted = process.read_file(path):gsub("```.-```", ""), {}, {}
    for line in text:gmatch("[^\n]+") do
      marks[#marks + 1] = line:match("^#+ ") or line:match("^[-|] ") or line:match("^%d+%. ")
    end
    for code in text:gmatch("`([^`]+)`") do
      quoted[code] = true
    end
    return marks, quoted
  end

  for path, original in pairs(manual.translations()) do
    it("has the code, the outline and the names of the English one: " .. path, function()
      assert.same(code_of(original), code_of(path))
      local marks, quoted = shape_of(path)
      local original_marks, original_quoted = shape_of(original)
      assert.same(original_marks, marks)
      for code in pairs(original_quoted) do
        assert.is_true(quoted[code], code)
      end
    end)
  end
end)
