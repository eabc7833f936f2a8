# The parser of ONNX files is generated from our schema.

GENERATED := $(BUILD)/obj/generated
ONNX_SCHEMA := $(GENERATED)/proto/onnx/schema.pb-c
ONNX_READERS := $(wildcard proto/onnx/*.c)

PROTO_LIBS += -l:libprotobuf-c.a

$(GENERATED)/%.pb-c.c $(GENERATED)/%.pb-c.h: %.proto
	@mkdir -p $(GENERATED)
	protoc-c --c_out=$(GENERATED) $<

$(ONNX_SCHEMA).o: $(ONNX_SCHEMA).c
	$(COMPILE) $(HARDEN) -isystem $(GENERATED) -c -o $@ $<

$(BUILD)/libproto.a: $(ONNX_SCHEMA).o

$(ONNX_READERS:%.c=$(BUILD)/obj/%.o) $(ONNX_READERS:%=$(BUILD)/lint/tidy/%.ok): $(ONNX_SCHEMA).h
$(BUILD)/obj/proto/onnx/% $(BUILD)/lint/tidy/proto/onnx/%: override CPPFLAGS += -isystem $(GENERATED)
