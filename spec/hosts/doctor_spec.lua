local json = require("dkjson")
local process = require("spec.support.process")
local support = require("spec.support")

local must, raw = support.must, support.raw

support.on_each_deployment("the doctor #processes", function(world)
  local function on_each_node(...)
    for _, server in ipairs(world.servers) do
      raw(server, ...)
    end
  end

  -- By check, each node's finding; and the exit code.
  local function examine(more, prefix)
    local instance = { id = "i", package = "leaderboard.redis", config = support.merged(world.config, more or {}) }
    local path = process.write_file(json.encode({ plugins = { instances = { instance }, bindings = { ops = "i" } } }))
    local command = "%s %s doctor --format json --config %s --binding ops"
    local output, code = process.shell(command:format(prefix or "", process.command_line(), path))
    os.remove(path)
    local findings = {}
    for _, finding in ipairs(json.decode(output) or error(output)) do
      findings[finding.check] = support.joined(findings[finding.check] or {}, { finding })
      assert.equal(finding.verdict == "ok", finding.remedy == nil)
    end
    assert.is_nil(output:find("hunter2"))
    return findings, code
  end

  it("finds nothing wrong with good nodes, and changes nothing", function()
    on_each_node("CONFIG", "SET", "lazyfree-lazy-expire", "yes")
    local findings, code = examine()
    for check in ("version scripts rights eviction expiry clock"):gmatch("%S+") do
      assert.same({ "ok", 0 }, { findings[check][1].verdict, code }, check)
    end
    assert.is_true(#findings.version >= math.min(3, #world.servers))
    assert.same({ "warning", 0 }, { findings.persistence[1].verdict, raw(world.servers[1], "DBSIZE") })
  end)

  it("names risky settings, a wrong clock and what expires unpaid", function()
    on_each_node("CONFIG", "SET", "lazyfree-lazy-expire", "no")
    on_each_node("CONFIG", "SET", "maxmemory", "1gb")
    on_each_node("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    finally(function() on_each_node("CONFIG", "SET", "maxmemory-policy", "noeviction") end)
    must(world.lb:create_board("b", { period = { every = "hour", keep = 5 } }))
    support.write(world.lb, { name = "b", period = "previous" }, "p", 1)
    local findings, code = examine(nil, "LD_PRELOAD=target/spec_preload.so SPEC_CLOCK_AHEAD=30")
    assert.same({ 1, "problem", "warning" }, { code, findings.eviction[1].verdict, findings.expiry[1].verdict })
    assert.same({ "warning", "ahead" }, { findings.clock[1].verdict, findings.clock[1].found:match("%a+$") })
    assert.matches("unpaid rankings: 1", findings.payout[1].found)
  end)

  it("names the rights that a user lacks, and what it may not look at", function()
    local rules = { "reset", "on", ">hunter2", "~__slb:*", "+@read", "+@write", "+evalsha", "+script|load", "+ping" }
    rules = support.joined(rules, { "+cluster|slots", "+asking", "+wait" })
    local login = { username = "game", password = "hunter2" }
    on_each_node("ACL", "SETUSER", "game", support.unpack(support.joined(rules, { "+time" })))
    local findings, code = examine(login)
    assert.same(
      { 0, "ok", "ok", "unknown" },
      { code, findings.rights[1].verdict, findings.version[1].verdict, findings.eviction[1].verdict }
    )
    on_each_node("ACL", "SETUSER", "game", support.unpack(support.joined(rules, { "-zrem", "-evalsha" })))
    findings, code = examine(login)
    assert.same({ 1, "problem" }, { code, findings.scripts[1].verdict })
    assert.equal("ACL SETUSER <user> +@write +evalsha +time", findings.rights[1].remedy)
  end)

  it("names a node that does not answer", function()
    local last = world.servers[math.min(3, #world.servers)]
    last:pause()
    finally(function() last:resume() end)
    local findings, code = examine({ command_timeout_ms = 1000 })
    assert.same({ 1, "127.0.0.1:" .. last.port }, { code, findings.connection[1].subject })
  end)
end)
