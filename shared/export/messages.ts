// The fields of TensorFlow's protocol buffers that a SavedModel of ours uses.
import protobuf from 'protobufjs';

const { root } = protobuf.parse(`
  syntax = "proto3";
  message SavedModel { int64 schemaVersion = 1; repeated MetaGraph metaGraphs = 2; }
  message MetaGraph { MetaInfo info = 1; Graph graph = 2; map<string, Signature> signatures = 5; }
  message MetaInfo { repeated string tags = 4; }
  message Signature { map<string, TensorInfo> inputs = 1; map<string, TensorInfo> outputs = 2; string method = 3; }
  message TensorInfo { string name = 1; int32 dtype = 2; Shape shape = 3; }
  message Graph { repeated Node nodes = 1; Library library = 2; Versions versions = 4; }
  message Versions { int32 producer = 1; }
  message Library { repeated Function functions = 1; }
  message Function { Operation signature = 1; repeated Node nodes = 3; map<string, string> results = 4; }
  message Operation { string name = 1; repeated Argument inputs = 2; repeated Argument outputs = 3; }
  message Argument { string name = 1; int32 type = 3; }
  message Node { string name = 1; string op = 2; repeated string inputs = 3; string device = 4; map<string, Attribute> attributes = 5; }
  message Attribute {
    oneof value { List list = 1; string text = 2; int64 integer = 3; int32 type = 6; Shape shape = 7; Tensor tensor = 8; Named function = 10; }
  }
  message List { repeated string texts = 2; repeated int32 types = 6; repeated Shape shapes = 7; }
  message Named { string name = 1; }
  message Shape { repeated Axis axes = 2; }
  message Axis { int64 size = 1; }
  message Tensor { int32 dtype = 1; Shape shape = 2; bytes content = 4; repeated string texts = 8; }
`);

export const [FLOAT, INT32, STRING] = [1, 3, 7];

export const shapeOf = (shape: number[]): object => ({ axes: shape.map((size) => ({ size })) });

export const encodeSavedModel = (message: object): Uint8Array => root.lookupType('SavedModel').encode(message).finish();
