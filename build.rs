fn main() {
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // The host supplies Lua's symbols when it loads the module.
        Ok("macos") => println!("cargo::rustc-cdylib-link-arg=-Wl,-undefined,dynamic_lookup"),
        // `system::stay_loaded` does there what the flag below does.
        Ok("windows") => {}
        // Configuration, pools and threads belong to the process, so `lua_close` must not unload them.
        _ => println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete"),
    }
}
