#include <spool/client.h>

#include <iostream>

int main() {
  spool::client::Client client = spool::client::Client::Connect().value();
  std::cout << client.Submit("default", "echo", "hello").Get().value();
}
