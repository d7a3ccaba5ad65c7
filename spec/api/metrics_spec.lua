local process = require("spec.support.process")
local support = require("spec.support")

local must = support.must

describe("metrics", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)
  local function sample(name)
    local text = must(lb:metrics())
    local _, last = text:find("\nshield_leaderboard_" .. name .. " ", 1, true)
    return last and tonumber(text:match("%S+", last))
  end

  it("pass promtool, before any call and after some", function()
    assert.same({ "", 0 }, { process.check_metrics(must(lb:metrics())) })
    support.write(lb, "b", "p", 1)
    lb:top_n("b", 0)
    assert.same({ "", 0 }, { process.check_metrics(must(lb:metrics())) })
    assert.is_true(select(2, process.check_metrics("# TYPE a counter\na x\n")) > 0)
  end)

  it("have the names that the manual's alerts use, and promtool accepts those", function()
    local rules = process.read_file("docs/monitoring.md"):match("```yaml(.-)```")
    local path = process.write_file(rules)
    finally(function() os.remove(path) end)
    assert.matches("SUCCESS: 4 rules", (process.shell("promtool check rules " .. path)))
    lb:set_entry("b")
    for name in rules:gmatch("shield_[%w_]+") do
      assert.matches("\n" .. name .. "[{ ]", must(lb:metrics()))
    end
  end)

  it("count plain, queued and batched calls and their errors, by method", function()
    support.write(lb, "b", "p", 1)
    must(must(lb.async.set_entry("b", "p", { score = 2 })):wait())
    lb:set_entry("b", "p", { typo = 1 })
    lb:set_entry("b")
    must(lb:batch({ { "top_n", "b", 1, { cached = true } }, { "top_n", "b", 0 } }))
    assert.same({ 4, 2, 3, 1, 1, 0 }, {
      sample('calls_total{method="set_entry"}'),
      sample('errors_total{method="set_entry",code="invalid_args"}'),
      sample('call_duration_seconds_count{method="set_entry"}'),
      sample('errors_total{method="batch",code="invalid_args"}'),
      sample("cache_refreshes_total"),
      sample("queue_depth"),
    })
    assert.is_nil(sample('calls_total{method="metrics"}'))
  end)

  it("set off the manual's alert for payouts that keep failing, and not for one failure", function()
    local labels = 'method="settle",code="handler_failed"'
    must(lb:create_board("b"))
    support.write(lb, "b", "p", 1)
    must(lb:close_board("b"))
    lb:settle("b", error)
    assert.equal(1, sample("errors_total{" .. labels .. "}"))

    local rules = process.write_file(process.read_file("docs/monitoring.md"):match("```yaml\n(.-)```"))
    local function case(values, alerts)
      return {
        interval = "1m",
        input_series = { { series = "shield_leaderboard_errors_total{" .. labels .. "}", values = values } },
        alert_rule_test = { { eval_time = "50m", alertname = "PayoutsKeepFailing", exp_alerts = alerts } },
      }
    end
    local firing = { { exp_labels = { method = "settle", code = "handler_failed" } } }
    local cases = { case("_x5 1x14 2x14 3x14 4x14", firing), case("1x20 2x40", nil) }
    local test = process.write_file(require("dkjson").encode({ rule_files = { rules }, tests = cases }))
    local output, status = process.shell("promtool test rules " .. test)
    os.remove(rules)
    os.remove(test)
    assert.equal(0, status, output)
  end)

  it("count a call that has waited for its timeout above that bound", function()
    lb = support.open(server.config, { command_timeout_ms = 120 })
    server:pause()
    lb:ping()
    server:resume()
    assert.equal(0, sample('call_duration_seconds_bucket{method="ping",le="0.1"}'))
    assert.equal(1, sample('call_duration_seconds_bucket{method="ping",le="+Inf"}'))
    assert.is_true(sample('call_duration_seconds_sum{method="ping"}') >= 0.1)
  end)
end)
