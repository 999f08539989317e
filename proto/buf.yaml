version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore_only:
    # Calls that reply with a key or token reply with its one message, as their HTTP routes do.
    RPC_REQUEST_RESPONSE_UNIQUE:
      - lattisign/v1/access.proto
      - lattisign/v1/keys.proto
    RPC_RESPONSE_STANDARD_NAME:
      - lattisign/v1/access.proto
      - lattisign/v1/keys.proto
breaking:
  use:
    - FILE
  # The first release had no file options. compatibility/grpc.txt holds them instead.
  except:
    - FILE_SAME_GO_PACKAGE
    - FILE_SAME_JAVA_MULTIPLE_FILES
    - FILE_SAME_JAVA_OUTER_CLASSNAME
    - FILE_SAME_JAVA_PACKAGE
