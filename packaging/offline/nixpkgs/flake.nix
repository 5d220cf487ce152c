{
  description = "A stand-in for nixpkgs that uses the host's toolchain";

  outputs = _: rec {
    lib = import ./lib.nix;
    legacyPackages = lib.genAttrs lib.platforms.linux (system: import ./. { inherit system; });
  };
}
