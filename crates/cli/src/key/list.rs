//! `lattisign key list`.

use anyhow::Result;
use lattisign_client::Client;
use lattisign_proto::v1;

use super::describe;
use crate::output::Output;

pub(super) async fn run(client: &Client, output: &Output) -> Result<()> {
    let mut all = v1::ListKeysResponse::default();
    loop {
        let request = v1::ListKeysRequest { page_size: 1000, page_token: all.next_page_token };
        let page = client.call(request).await?;
        all.keys.extend(page.keys);
        all.next_page_token = page.next_page_token;
        if all.next_page_token.is_empty() {
            return output.print(&all, &describe::list(&all.keys));
        }
    }
}
