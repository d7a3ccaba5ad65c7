-- The files in `spec/fixtures` stand for users' data. If a spec on them fails, mend the code or add a migration.
local faults = require("spec.support.faults")
local assert = require("luassert")
local busted = require("busted")
local process = require("spec.support.process")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local sources = {}

function sources.dump(folder, server)
  server:kill()
  process.write_file(process.read_file(folder .. "dump.rdb"), server.dir .. "/dump.rdb")
  server:restart()
end

function sources.backups(folder, _, lb)
  for path in process.shell("ls " .. folder .. "*.jsonl"):gmatch("%S+") do
    support.must(lb:import_board(path))
  end
end

-- Runs `body(source, open)` as a block for the dump, and as another for the backups. `open` takes a function that
-- is given the proxy and the server.
return function(format, recorded_at, body)
  for source, restore in pairs(sources) do
    busted.describe(("format %d, opened from its %s,"):format(format, source), function()
      local lb, server
      body(source, function(receive)
        busted.lazy_setup(function()
          server = testing.start()
          lb = support.open(server.config, { strict = true })
          support.must(lb:set_time(recorded_at))
          restore(("spec/fixtures/format-%d/"):format(format), server, lb)
          receive(lb, server)
        end)
        busted.lazy_teardown(function() server:stop() end)
      end)

      busted.it("is in format 3 once it is written, which earlier releases refuse", function()
        for _, name in ipairs(support.must(lb:list_boards())) do
          support.must(lb:ban_player(name, "nobody"))
        end
        for _, root in ipairs(support.raw(server, "KEYS", "*:root")) do
          assert.matches('"format":3', support.raw(server, "GET", root))
        end
      end)

      busted.it("leaves no key when its boards are deleted", function()
        for _, name in ipairs(support.must(lb:list_boards())) do
          support.must(lb:delete_board(name, { unpaid = "drop" }))
        end
        assert.same({}, faults.remains({ server }))
      end)
    end)
  end
end
