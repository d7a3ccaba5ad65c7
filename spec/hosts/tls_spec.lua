local http = require("socket.http")
local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local start_nginx = require("spec.support.nginx")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw

describe("TLS", function()
  local dir, server

  local function run(command, ...)
    local output, status = process.shell("cd " .. dir .. " && " .. command:format(...))
    assert(status == 0, output)
  end

  local NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"

  local function self_sign(name, more)
    run("openssl req -x509 %s -days 2 -subj /CN=%s -keyout %s.key -out %s.crt %s", NEW_KEY, name, name, name, more)
  end

  -- Without extensions, the certificate is of version 1 before OpenSSL 3.2.
  local function issue(name, extensions, days)
    run("openssl req %s -subj /CN=localhost -keyout %s.key -out request", NEW_KEY, name)
    local extend = extensions and "-extfile " .. process.write_file(extensions, dir .. "/extensions") or ""
    run("openssl x509 -req -in request -CA ca.crt -CAkey ca.key -days %d %s -out %s.crt", days or 2, extend, name)
  end

  local function files(name, ca)
    local prefix = dir .. "/" .. name
    return { ca_file = dir .. "/" .. (ca or "ca") .. ".crt", cert_file = prefix .. ".crt", key_file = prefix .. ".key" }
  end

  local function is_version_1()
    return process.shell("openssl x509 -noout -text -in " .. files("version_1").cert_file):find("Version: 1")
  end

  lazy_setup(function()
    dir = process.shell("mktemp -d")
    self_sign("ca", "")
    self_sign("other", "")
    self_sign("self_signed", "-addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:TRUE")
    issue("server", "subjectAltName=DNS:localhost")
    issue("client", "subjectAltName=DNS:client.test")
    issue("named", "subjectAltName=DNS:redis.test")
    issue("nameless", "basicConstraints=CA:FALSE")
    issue("for_clients", "subjectAltName=DNS:localhost\nextendedKeyUsage=clientAuth")
    issue("expired", "subjectAltName=DNS:localhost", -1)
    issue("version_1")
    server = testing.start({ tls = files("server") })
  end)

  lazy_teardown(function()
    server:stop()
    process.shell("rm -r " .. dir)
  end)

  local function config(host, tls, to)
    local url = ("rediss://%s:%d"):format(host, (to or server).tls_port)
    return { url = url, tls = support.merged(files("client"), tls or {}) }
  end

  local function open(...) return support.open(config(...)) end

  local function is_refused(texts, lb, board)
    local err = fails("connection_failed", texts, lb:set_entry(board or "b", "p", { score = 0 }))
    assert.same({ false, false }, { err.retryable, err.maybe_applied })
  end

  it("works with a private CA and a client certificate, across a restart", function()
    local lb = open("localhost")
    for _ = 1, 2 do
      support.fill(lb, "b", 10000)
      assert.equal(10000, #must(lb:top_n("b", 10000)))
      server:restart()
    end
  end)

  describe("says why it refuses", function()
    it("a certificate from an unknown CA", function()
      is_refused({ "not signed by a CA", "tls.ca_file" }, open("localhost", { ca_file = dir .. "/other.crt" }))
      is_refused("not signed by a CA", support.open({ host = "localhost", port = server.tls_port, tls = true }))
    end)

    it(
      "a certificate for another name",
      function()
        is_refused({ "is for localhost", "not valid for name 127.0.0.1", "tls.server_name" }, open("127.0.0.1"))
      end
    )

    for name, text in pairs({
      self_signed = "is a CA's own",
      nameless = "has no subjectAltName",
      for_clients = "not meant for a server",
      expired = "has expired",
      version_1 = "version 1",
    }) do
      it("a certificate that is " .. name:gsub("_", " "), function()
        if name == "version_1" and not is_version_1() then text = "has no subjectAltName" end
        local odd = testing.start({ tls = files(name) })
        finally(function() odd:stop() end)
        is_refused(text, open("localhost", { ca_file = name == "self_signed" and files(name).cert_file or nil }, odd))
      end)
    end

    it("a client certificate of version 1", function()
      local lb, err = redis(config("localhost", files("version_1")))
      if is_version_1() then return fails("invalid_config", { "tls.cert_file", "version 1" }, false, err) end
      must(lb:ping())
    end)

    it("a key that is not the certificate's", function()
      local _, err = redis(config("localhost", { key_file = dir .. "/other.key" }))
      fails("invalid_config", { "tls.key_file", "does not belong to" }, false, err)
    end)
  end)

  it("is refused without a client certificate, or with one from an unknown CA", function()
    local anonymous = support.open({ host = "localhost", port = server.tls_port, tls = { ca_file = dir .. "/ca.crt" } })
    for _, lb in ipairs({ anonymous, open("localhost", files("other")) }) do
      assert.is_false(fails("connection_failed", "tls.cert_file", lb:set_entry("b", "p", { score = 0 })).maybe_applied)
    end
  end)

  it("checks the certificate against server_name, and then against no other", function()
    must(open("127.0.0.1", { server_name = "localhost" }):ping())
    is_refused("not valid for name redis.test", open("localhost", { server_name = "redis.test" }))
    local _, err = redis(config("localhost", { server_name = "redis://:hunter2@host" }))
    assert.not_matches("hunter2", fails("invalid_config", "tls.server_name", false, err).message)
  end)

  describe("on a Cluster whose nodes announce IP addresses", function()
    local cluster

    lazy_setup(
      function()
        cluster = testing.start_cluster({ masters = 2, tls = files("server"), settings = { "tls-cluster yes" } })
      end
    )
    lazy_teardown(function() cluster:stop() end)

    local function open_cluster(host, tls)
      local seed = host .. ":" .. cluster.servers[1].tls_port
      return support.open({ cluster = { seed }, tls = support.merged(files("client"), tls or {}) })
    end

    -- The first node has the slot of "b", and the second that of "a".
    local function writes_to_both(lb)
      support.write(lb, "a", "p", 1)
      support.write(lb, "b", "p", 1)
    end

    it("takes the seed's name", function() writes_to_both(open_cluster("localhost")) end)

    it("takes server_name", function() writes_to_both(open_cluster("127.0.0.1", { server_name = "localhost" })) end)

    it("takes the host name that a node announces, and no other", function()
      local second = cluster.servers[2]
      local conf = second.dir .. "/redis.conf"
      process.write_file((process.read_file(conf):gsub("/server%.", "/named.")), conf)
      second:restart()
      for _, node in ipairs(cluster.servers) do
        support.eventually(function() return raw(node, "CLUSTER", "INFO"):find("cluster_state:ok") end)
      end
      is_refused("is for redis.test", open_cluster("localhost"), "a")
      -- Redis 6.2 announces no names.
      if second:cli("CONFIG", "SET", "cluster-announce-hostname", "redis.test") ~= "OK" then return end
      support.eventually(function() return cluster.servers[1]:cli("CLUSTER", "SLOTS"):find("redis.test") end)
      writes_to_both(open_cluster("localhost"))
    end)
  end)

  describe("files", function()
    local function app(settings)
      local instance = { id = "main", package = "leaderboard.redis", config = settings }
      return { plugins = { instances = { instance }, bindings = { ["leaderboard.default"] = "main" } } }
    end

    local function install(name) run("rm -f live.*; cp %s.crt live.crt; cp %s.key live.key", name, name) end

    it("are read again by configure, which keeps the connections if they are the same #processes", function()
      install("other")
      local code = [[
        local redis = require("shield.leaderboard.redis")
        must(redis.configure(given.app))
        local lb = redis()
        print((lb:ping()))
        os.execute("cd " .. given.dir .. "; cp client.crt live.crt; cp client.key live.key")
        must(redis.configure(given.app))
        print((lb:ping()))
        must(redis.configure(given.app))
        print(must(lb:stats()).pool.open)]]
      assert.equal("false\ntrue\n1", process.run(code, { app = app(config("localhost", files("live"))), dir = dir }))
    end)

    it("are read again by a forked child that can #processes", function()
      install("other")
      local code = [[
        local system = require("spec_system")
        os.execute("cd " .. given.dir .. "; cp client.crt live.crt; cp client.key live.key")
        local child = system.fork()
        if child == 0 then os.exit(lb:ping() and 0 or 1) end
        print(system.wait(child))]]
      assert.equal("0", process.run(code, { config = config("localhost", files("live")), dir = dir }))
    end)

    it("that only nginx's master could read serve its workers #processes", function()
      install("client")
      local folder = process.shell("mktemp -d")
      process.write_file(require("dkjson").encode(app(config("localhost", files("live")))), dir .. "/app.json")
      -- Started by root, nginx gives its workers another user. For anyone else, it is chmod that shuts them out.
      local conf = [[
        load_module /usr/lib/nginx/modules/ndk_http_module.so;
        load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
        daemon off; pid nginx.pid; error_log stderr warn;
        events {}
        http {
          access_log off;
          client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
          uwsgi_temp_path uwsgi; scgi_temp_path scgi;
          lua_package_path "${prefix}?.lua;;";
          init_by_lua_block {
            assert(require("shield.leaderboard.redis").configure("DIR/app.json"))
            os.execute("chmod 0 DIR/live.key")
          }
          server {
            listen 127.0.0.1:8080;
            location / {
              content_by_lua_block {
                local ok, err = require("shield.leaderboard.resty")():ping()
                ngx.print(io.open("DIR/live.key") and "readable" or "unreadable", " ", tostring(err or ok))
              }
            }
          }
        }]]
      process.write_file((conf:gsub("DIR", dir)), folder .. "/nginx.conf")
      local nginx = start_nginx(folder, server.url)
      finally(function()
        nginx.stop()
        process.shell("rm -r " .. folder)
      end)
      assert.equal("unreadable true", (http.request("http://127.0.0.1:" .. nginx.port)))
    end)
  end)
end)
