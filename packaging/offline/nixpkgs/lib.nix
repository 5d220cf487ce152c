# The few functions of nixpkgs' library that Runnel's expressions use.
rec {
  inherit (builtins) filter;

  cleanSource = src: src;
  cleanSourceWith =
    { src, filter }:
    builtins.path {
      name = "source";
      path = src;
      filter = path: type: baseNameOf path != ".git" && filter path type;
    };
  cmakeBool = name: value: "-D${name}:BOOL=${if value then "TRUE" else "FALSE"}";
  cmakeFeature = name: value: "-D${name}:STRING=${value}";
  genAttrs =
    names: f:
    builtins.listToAttrs (
      map (name: {
        inherit name;
        value = f name;
      }) names
    );
  hasPrefix = prefix: text: builtins.substring 0 (builtins.stringLength prefix) text == prefix;
  licenses.asl20 = "Apache-2.0";
  optionals = condition: list: if condition then list else [ ];
  platforms.linux = [
    "x86_64-linux"
    "aarch64-linux"
  ];
  splitString = separator: text: filter builtins.isString (builtins.split separator text);
}
