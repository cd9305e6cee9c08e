// Generated from the op definitions. Do not edit.
irdl.dialect @tilefwk {
  irdl.type @hif8
  irdl.attribute @layout {
    %text = irdl.base "#builtin.string"
    irdl.parameters(text: %text)
  }
  irdl.operation @permute {
    %source = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    %perm = irdl.base "#builtin.dense_array"
    irdl.operands(source: %source)
    irdl.results(result: %result)
    irdl.attributes {"perm" = %perm}
  }
  irdl.operation @permute_element {
    %source = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    %perm = irdl.base "#builtin.dense_array"
    irdl.operands(source: %source)
    irdl.results(result: %result)
    irdl.attributes {"perm" = %perm}
  }
  irdl.operation @transpose {
    %source = irdl.base "!builtin.tensor"
    %perm = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(source: %source, perm: %perm)
    irdl.results(result: %result)
  }
  irdl.operation @relayout {
    %source = irdl.base "!builtin.tensor"
    %result = irdl.base "!builtin.tensor"
    irdl.operands(source: %source)
    irdl.results(result: %result)
  }
  irdl.operation @view {
    %source = irdl.base "!builtin.tensor"
    %dynamic_shape = irdl.is index
    %result = irdl.base "!builtin.tensor"
    irdl.operands(source: %source, dynamic_shape: variadic %dynamic_shape)
    irdl.results(result: %result)
  }
  irdl.operation @copy {
    %source = irdl.base "!builtin.memref"
    %dest = irdl.base "!builtin.memref"
    %dynamic_shape = irdl.is index
    irdl.operands(source: %source, dest: %dest, dynamic_shape: variadic %dynamic_shape)
  }
}
