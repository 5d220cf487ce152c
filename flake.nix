{
  description = "A reproducible implementation of the TensorFlow C API";

  # Resolved through the user's flake registry.
  inputs.nixpkgs.url = "nixpkgs";

  outputs =
    { self, nixpkgs }:
    let
      forEachSystem = nixpkgs.lib.genAttrs [
        "x86_64-linux"
        "aarch64-linux"
      ];
      definition = ./packaging/nix/package.nix;
    in
    {
      overlays.default = final: _prev: { runnel = final.callPackage definition { }; };

      packages = forEachSystem (
        system:
        let
          withCuda = import nixpkgs {
            inherit system;
            config.allowUnfree = true;
            config.cudaSupport = true;
          };
        in
        rec {
          default = runnel;
          runnel = nixpkgs.legacyPackages.${system}.callPackage definition { };
          runnel-cuda = withCuda.callPackage definition { };
        }
      );

      # Building the package runs the test suite and validates the installation.
      checks = forEachSystem (system: {
        inherit (self.packages.${system}) runnel;
      });

      devShells = forEachSystem (
        system:
        let
          pkgs = nixpkgs.legacyPackages.${system};
        in
        {
          default = pkgs.mkShell {
            inputsFrom = [ self.packages.${system}.runnel ];
            packages = [
              pkgs.clang-tools
              pkgs.python3
              pkgs.shellcheck
            ];
          };
        }
      );
    };
}
